"""Loads the kernels, after checking that they fit the installed TensorFlow and pyarrow."""

import ctypes
import importlib.metadata
import json
import re
import shlex
from pathlib import Path
from typing import Any

# The kernels find their shared libraries only because these imports have loaded them.
import pyarrow
import pyarrow.fs
import pyarrow.parquet
import tensorflow as tf

_FOLDER = Path(__file__).parent.parent
_LIBRARY = _FOLDER / "libtfdata_ext.so"


def _origin() -> str:
    """What pip can build this package from."""
    if (_FOLDER.parent / "setup.py").exists():
        return shlex.quote(str(_FOLDER.parent))
    beside = [str(_FOLDER.parent)]
    for distribution in importlib.metadata.distributions(name="tfdata_ext", path=beside):
        origin = json.loads(distribution.read_text("direct_url.json") or "{}")
        if "vcs_info" in origin:
            return shlex.quote(f"git+{origin['url']}@{origin['vcs_info']['commit_id']}")
        if origin and not origin["url"].endswith(".whl"):
            return shlex.quote(origin["url"])
    return "<path or git URL of tfdata_ext>"


def _rebuild_advice() -> str:
    return (
        f"build {_FOLDER} again for this environment:\n    pip install setuptools ninja\n    pip "
        f"install --force-reinstall --no-deps --no-cache-dir --no-build-isolation {_origin()}"
    )


def _version_parts(version: str) -> list[str]:
    """The same for 2.22.0-rc0 and 2.22.0rc0. A vendor's mark, such as +nv25, is left out."""
    return re.findall("[0-9]+|[a-z]+", version.partition("+")[0].lower())


def _checked_versions() -> dict[str, str]:
    if not _LIBRARY.exists():
        raise ImportError(
            f"{_FOLDER} has no compiled kernels. In a checkout, run `make build`, or start "
            "Python in another folder to use the installed package."
        )
    built: dict[str, str] = json.loads((_FOLDER / "built_for.json").read_text())
    # pyarrow keeps its binary interface within a minor version. TensorFlow does not.
    for module, parts in ((tf, None), (pyarrow, 2)):
        name, found = module.__name__, module.__version__
        if _version_parts(found)[:parts] != _version_parts(built[name])[:parts]:
            raise ImportError(
                f"tfdata_ext was built for {name} {built[name]}, but {name} {found} is "
                f"installed. Go back to {name} {built[name]}, or {_rebuild_advice()}"
            )
    return built


def _load_ops() -> Any:
    try:
        return tf.load_op_library(str(_LIBRARY))
    except tf.errors.NotFoundError as error:
        raise ImportError(
            f"The kernels of tfdata_ext do not load: {error.message}. The versions of TensorFlow "
            "and pyarrow fit, so one is another build of its version, such as a vendor's. Go back "
            f"to the earlier one, or {_rebuild_advice()}"
        ) from None


BUILT_FOR = _checked_versions()
ops = _load_ops()
library = ctypes.CDLL(str(_LIBRARY))
