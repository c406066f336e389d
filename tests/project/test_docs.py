"""The code in the docstrings, the README and docs/ runs, and prints what they show."""

import doctest
import functools
import re

import numpy as np
import pyarrow as pa
import pytest
import tensorflow as tf

import tfdata_ext as tfe
from tests.helpers import ROOT
from tests.released.interface import public_callables

PUBLIC = dict(public_callables())
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# A block of text that follows the code is what it prints.
PYTHON_BLOCK = re.compile(
    r"^```python\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.MULTILINE | re.DOTALL
)


@pytest.mark.parametrize("name", sorted(PUBLIC))
def test_docstring(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE)
    modules = {"np": np, "pa": pa, "tf": tf, "tfe": tfe}
    # A class's methods have their own turn, and its properties do not.
    members = (own for key, own in vars(PUBLIC[name]).items() if not key.startswith("_"))
    owners = [PUBLIC[name], *(own for own in members if isinstance(own, functools.cached_property))]
    for owner in owners:
        runner.run(doctest.DocTestParser().get_doctest(owner.__doc__, modules, name, None, 0))
    assert runner.tries > 0 and runner.failures == 0


@pytest.mark.parametrize(
    "page", [page for page in PAGES if PYTHON_BLOCK.search(page.read_text())], ids=lambda p: p.name
)
def test_page(page, tmp_path, monkeypatch, capsys, request):
    if "DispatchServer(" in page.read_text():
        request.getfixturevalue("service")
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for number, (code, shown) in enumerate(PYTHON_BLOCK.findall(page.read_text())):
        # From a file, so that AutoGraph can read the source of its functions.
        script = tmp_path / f"block_{number}.py"
        script.write_text(code)
        exec(compile(code, script, "exec"), names)
        printed = capsys.readouterr().out
        assert not shown or printed.split() == shown.split(), f"{code}\nprints\n{printed}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_between_pages(page):
    for target in re.findall(r"\]\(([\w/.-]+\.(?:md|png))[)#]", page.read_text()):
        assert (page.parent / target).exists(), target
