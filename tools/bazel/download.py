"""Downloads a release of Bazel: `download.py VERSION TARGET`."""

import hashlib
import platform
import sys
import urllib.request
from pathlib import Path

RELEASES = "https://github.com/bazelbuild/bazel/releases/download"


def fetch(url: str) -> bytes:
    try:
        with urllib.request.urlopen(url, timeout=60) as response:
            return response.read()
    except OSError as error:
        sys.exit(f"Cannot download {url}: {error}. Install Bazelisk as `bazel`, or micromamba.")


def download(version: str, target: Path) -> None:
    machine = platform.machine().replace("aarch64", "arm64")
    url = f"{RELEASES}/{version}/bazel-{version}-linux-{machine}"
    program = fetch(url)
    if not fetch(f"{url}.sha256").decode().startswith(hashlib.sha256(program).hexdigest()):
        sys.exit(f"{url} does not match its checksum. Try again.")
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_bytes(program)
    target.chmod(0o755)  # Last, since tools/bazel/run takes it to mean complete.


if __name__ == "__main__":
    download(sys.argv[1], Path(sys.argv[2]))
