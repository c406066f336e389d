"""Prints, as JSON, what python_environment.bzl needs to know about this interpreter."""

import json
import sys
from pathlib import Path

import pyarrow
import tensorflow

LIBRARIES = {tensorflow: ("tensorflow_framework", "tensorflow_cc"), pyarrow: ("arrow", "parquet")}

links = {}
for package, names in LIBRARIES.items():
    folder = Path(package.__file__).parent
    libraries = [min(folder.glob(f"lib{name}.so.*"), default=None) for name in names]
    if None in libraries:
        sys.exit(f"{folder} does not hold its libraries, as the wheel that pip installs does.")
    # From pyarrow 26 on, S3's client is a library of its own.
    libraries += sorted(folder.glob("libarrow_s3.so.*"))[:1]
    for path in (folder / "include", *libraries):
        links[f"{package.__name__}/{path.name}"] = str(path)

versions = {package.__name__: package.__version__ for package in LIBRARIES}
json.dump({"python": sys.executable, "links": links, "versions": versions}, sys.stdout)
