"""Under pytest, the libraries' caches and settings lie in a home folder that is removed at exit.

It is done here, since they look for it when they are imported.
"""

import atexit
import os
import shutil
import sys
import tempfile
from pathlib import Path

_USERS_FOLDERS = ("XDG_", "HF_", "HUGGINGFACE_", "KERAS_HOME", "MPLCONFIGDIR")

_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
if not os.environ.get("TFDATA_EXT_SERVERS"):
    os.environ["TFDATA_EXT_SERVERS"] = str(_cache / "tfdata_ext" / "servers")

if "pytest" in sys.modules:
    _home = tempfile.mkdtemp(prefix="tfdata_ext-home-")
    atexit.register(shutil.rmtree, _home, ignore_errors=True)
    for _name in [name for name in os.environ if name.startswith(_USERS_FOLDERS)]:
        del os.environ[_name]
    os.environ.update(HOME=_home, HYPOTHESIS_STORAGE_DIRECTORY=_home, HF_HUB_OFFLINE="1")
