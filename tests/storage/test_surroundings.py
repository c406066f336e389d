"""A mount that fails for a moment, and an environment that changes, under a reader."""

import ctypes
import os
import subprocess
from pathlib import Path

import pytest

from tests.helpers import c_library, run_python
from tests.storage.helpers import numbered, parquet


@pytest.mark.slow
def test_reads_that_fail_as_on_nfs(tmp_path):
    library = c_library(Path(__file__).with_name("flaky_reads.c"), tmp_path)
    code = "import sys; from tests.storage.flaky_mount import main; main(sys.argv[1])"
    assert run_python(code, tmp_path, LD_PRELOAD=library) == "5 sources\n"


@pytest.mark.slow
def test_variables_are_set_while_a_store_is_read(s3):
    code = """
        import itertools, os, sys, threading
        import tfdata_ext as tfe
        done = threading.Event()
        def change():
            for round in itertools.takewhile(lambda _: not done.is_set(), itertools.count()):
                names = [f"CHANGING_{round % 5}_{i}" for i in range(500)]
                os.environ.update(dict.fromkeys(names, "x"))
                for name in reversed(names):
                    del os.environ[name]
        rows = tfe.ArrowDataset(sys.argv[1], "id", batch_size=1000)
        threading.Thread(target=change, daemon=True).start()
        print([int(next(iter(rows))[-1]) for _ in range(2)])
        done.set()
    """
    url = s3.server.url(f"{s3.prefix}/a", s3.server.port)
    s3.put("a", parquet(numbered(0, 1000), 20))
    # Freed memory is overwritten, so that a reader of the old list crashes.
    assert run_python(code, url, MALLOC_PERTURB_="165") == "[999, 999]\n"


def test_the_environment_works_as_before(monkeypatch):
    names = [f"TFDATA_EXT_TEST_{i}" for i in range(500)]
    for name in names:
        monkeypatch.setenv(name, "old")
    monkeypatch.setenv(names[0], "é=new")
    monkeypatch.delenv(names[1])
    for name, value in (("TFDATA_EXT_TEST_=", "x"), ("TFDATA_EXT_TEST_X", "a\0b")):
        with pytest.raises(ValueError):
            os.environ[name] = value
    lines = subprocess.check_output(["env", "-0"]).decode(errors="replace").split("\0")
    expected = [f"{names[0]}=é=new", *(f"{name}=old" for name in names[2:])]
    assert [line for line in lines if line.startswith("TFDATA_EXT_TEST_")][-499:] == expected


def test_the_list_that_getenv_walks_is_never_freed(monkeypatch):
    monkeypatch.setenv("TFDATA_EXT_FIRST", "x")
    address = ctypes.c_void_p.in_dll(ctypes.CDLL(None), "environ").value
    walked = (ctypes.c_void_p * 2).from_address(address)  # Where malloc links what is freed.
    before = list(walked)
    for i in range(3000):
        monkeypatch.setenv(f"TFDATA_EXT_MORE_{i}", "x")
    assert list(walked) == before
