"""The main program of //:python_test."""

import importlib.util
import os
import sys
from pathlib import Path

import pytest

if __name__ == "__main__":
    # A checkout may also hold the library that `make build` made, which must not stand in.
    package = Path(importlib.util.find_spec("tfdata_ext").origin).parent
    library = (package / "libtfdata_ext.so").resolve()
    if "bazel-out" not in library.parts:
        sys.exit(f"The tests would load {library}, which Bazel did not build.")
    report = f"--junitxml={os.environ['XML_OUTPUT_FILE']}"
    sys.exit(pytest.main(["-p", "no:cacheprovider", report, *sys.argv[1:]]))
