"""The tests keep out of the user's folders, and cannot pass in CI by skipping."""

import os
from pathlib import Path

import datasets
import keras
import pytest

from tests.helpers import run_python


def test_caches_lie_in_a_temporary_home():
    home = Path.home()
    assert home.name.startswith("tfdata_ext-home-")
    assert Path(datasets.config.HF_DATASETS_CACHE).is_relative_to(home)
    assert keras.backend.backend() and (home / ".keras" / "keras.json").exists()
    assert not Path(os.environ["TFDATA_EXT_SERVERS"]).is_relative_to(home)


@pytest.mark.slow
def test_in_ci_what_is_missing_is_a_failure(tmp_path):
    (tmp_path / "test_package.py").write_text("import pytest; pytest.importorskip('is_not_there')")
    (tmp_path / "test_others.py").write_text(
        """import pytest
@pytest.fixture
def server(): pytest.skip("Minio is not installed")
def test_server(server): pass
@pytest.mark.parametrize("file", [])
def test_files(file): pass
def test_older(): pytest.skip("pyarrow 24.0.0 cannot write it")
"""
    )
    printed = run_python(
        """
        import os, pytest, sys
        for ci in ("", "true"):
            os.environ["CI"] = ci
            options = "-q --continue-on-collection-errors -p tests.conftest -p no:cacheprovider"
            pytest.main([*options.split(), sys.argv[1]])
        """,
        tmp_path,
    )
    assert "4 skipped in" in printed and "1 skipped, 3 errors in" in printed
