"""The code in the docstrings, the README and docs/ runs."""

import doctest
import re

import numpy as np
import pyarrow as pa
import pytest
import tensorflow as tf

import tfdata_ext as tfe
from tests.helpers import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PYTHON_BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("name", [name for name in tfe.__all__ if name != "__version__"])
def test_docstring(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE)
    modules = {"np": np, "pa": pa, "tf": tf, "tfe": tfe}
    for test in doctest.DocTestFinder().find(getattr(tfe, name), name, globs=modules):
        runner.run(test)
    assert runner.tries > 0 and runner.failures == 0


@pytest.mark.parametrize(
    "page", [page for page in PAGES if PYTHON_BLOCK.search(page.read_text())], ids=lambda p: p.name
)
def test_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # From a file, so that AutoGraph can read the source of its functions.
    script = tmp_path / "page.py"
    script.write_text("\n".join(PYTHON_BLOCK.findall(page.read_text())))
    exec(compile(script.read_text(), script, "exec"), {"__name__": "__main__"})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_between_pages(page):
    for target in re.findall(r"\]\(([\w/.-]+\.(?:md|png))[)#]", page.read_text()):
        assert (page.parent / target).exists(), target
