import os
import shutil
import subprocess
import uuid

import pytest

from tests.storage import servers
from tests.storage.proxy import Proxy


@pytest.fixture(autouse=True)
def store_environment(monkeypatch):
    """The servers' credentials, and none of the user's."""
    for name in os.environ:
        if name.startswith(("AWS_", "AZURE_", "GOOGLE_", "TFDATA_EXT_RETRY")):
            monkeypatch.delenv(name)
    for name, value in servers.ENVIRONMENT.items():
        monkeypatch.setenv(name, value)


def _started(kind, tmp_path_factory):
    if kind.program and not kind.program.exists():
        pytest.skip(f"{kind.__name__} is not installed: run tools/install_servers.sh.")
    with kind(tmp_path_factory.mktemp(kind.__name__)) as server:
        yield server


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    yield from _started(servers.Minio, tmp_path_factory)


@pytest.fixture(scope="session")
def azurite(tmp_path_factory):
    yield from _started(servers.Azurite, tmp_path_factory)


@pytest.fixture(scope="session")
def gcs(tmp_path_factory):
    yield from _started(servers.Gcs, tmp_path_factory)


@pytest.fixture(scope="session")
def pem(tmp_path_factory):
    if not shutil.which("openssl"):
        pytest.skip("openssl is not installed.")
    path = tmp_path_factory.mktemp("tls") / "both.pem"
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(["openssl", *request.split(), "-keyout", path, "-out", path], check=True)
    return path


class Place:
    """A test's own folder in a store, which it reads through its own proxy."""

    def __init__(self, server, proxy):
        self.server, self.proxy, self.prefix = server, proxy, uuid.uuid4().hex

    def url(self, key=""):
        return self.server.url(f"{self.prefix}/{key}", self.proxy.port)

    def put(self, key, data):
        self.server.put(f"{self.prefix}/{key}", data)
        return self.url(key)

    def delete(self, key):
        self.server.delete(f"{self.prefix}/{key}")

    def upload(self, folder):
        self.server.upload(folder, self.prefix)
        return self.url()


def _place(server):
    with Proxy(server.port) as proxy:
        yield Place(server, proxy)
        proxy.fault = lambda request: None


@pytest.fixture
def s3(minio):
    yield from _place(minio)


@pytest.fixture(params=["minio", "azurite", "gcs"])
def place(request):
    yield from _place(request.getfixturevalue(request.param))
