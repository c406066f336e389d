"""Other tools' names for stores, the options of S3's client, proxies, regions and tokens."""

import contextlib
import http.server
import json
import selectors
import socket
import threading
import time

import deltalake
import pyarrow.fs
import pytest
import tensorflow as tf

import tfdata_ext as tfe
from tests.helpers import run_python
from tests.storage.helpers import PATIENCE, ids, numbered, parquet
from tests.storage.proxy import Proxy
from tfdata_ext._storage.delta_urls import delta_address
from tfdata_ext._storage.location import Location
from tfdata_ext._storage.table_urls import beside, with_iceberg_properties

slow = pytest.mark.slow


@contextlib.contextmanager
def serving(handler):
    """Gives the port."""
    handler.log_message = lambda *_: None
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server.server_address[1]
        server.shutdown()


@slow
def test_the_schemes_of_spark_and_fsspec(place, monkeypatch):
    place.put("t/a.parquet", parquet(numbered(0, 2)))
    scheme, _, rest = place.url("t").partition("://")
    for alias in {"s3": ["s3a", "s3n", "S3A"], "gs": ["gcs"], "abfs": ["az"]}[scheme]:
        assert ids(f"{alias}://{rest}") == [0, 1]


def test_az_takes_its_account_from_the_environment(monkeypatch):
    with pytest.raises(ValueError, match="AZURE_STORAGE_ACCOUNT_NAME"):
        Location.of("az://container/t")
    monkeypatch.setenv("AZURE_STORAGE_ACCOUNT_NAME", "shop")
    assert str(Location.of("az://container/t")) == "abfs://shop@container/t"
    whole = "container@other.dfs.core.windows.net/t"
    assert str(Location.of(f"az://{whole}")) == f"abfs://{whole}"


@slow
def test_a_slow_listing_needs_a_longer_timeout(s3, monkeypatch):
    s3.put("t/a.parquet", parquet(numbered(0, 2)))
    monkeypatch.setenv(PATIENCE, "0")
    waits = iter([4.5])
    s3.proxy.fault = lambda own: time.sleep(next(waits, 0)) if "list-type" in own.target else None
    assert ids(s3.url("t/") + "&request_timeout=30&connect_timeout=2.5") == [0, 1]
    listings = [own.target for own in s3.proxy.requests if "list-type" in own.target]
    assert len(listings) == len(set(listings)), "The slow one was given up and repeated."


@slow
def test_a_timeout_names_the_option(s3, monkeypatch):
    monkeypatch.setenv(PATIENCE, "0")
    s3.proxy.fault = lambda request: "stall"
    with pytest.raises(tf.errors.UnavailableError, match="add request_timeout="):
        tfe.ArrowDataset(s3.url("t/") + "&request_timeout=0.5")


@slow
@pytest.mark.parametrize(
    "option",
    ["request_timeout=soon", "connect_timeout=-1", "anonymous=me", "force_virtual_addressing"],
)
def test_a_wrong_value(s3, option):
    with pytest.raises(ValueError, match=option.partition("=")[0] + " must be"):
        tfe.ArrowDataset(f"{s3.url('a')}&{option}")
    assert not s3.proxy.requests


@slow
def test_anonymous_requests_are_not_signed(s3, tmp_path):
    deltalake.write_deltalake(tmp_path, numbered(0, 2))
    url = s3.upload(tmp_path) + "&anonymous=true"
    with pytest.raises(PermissionError):
        tfe.ArrowDataset(url)
    s3.server.make_public(s3.prefix)
    assert ids(url) == [0, 1]
    assert not any(b"authorization" in own.head.lower() for own in s3.proxy.requests)


@slow
def test_virtual_addressing_is_accepted(s3):
    """An endpoint that is an IP address has no names below it, so the client keeps to paths."""
    url = s3.put("a.parquet", parquet(numbered(0, 2)))
    assert ids(url + "&force_virtual_addressing=true") == [0, 1]


READER = """
    import os, sys
    from tests.storage.helpers import ids

    for exempt in sys.argv[2:]:
        os.environ["no_proxy"] = os.environ["NO_PROXY"] = exempt
        os.environ["HTTPS_PROXY"] = os.environ["PROXY"].replace("USER", "me" + str(len(exempt)))
        print(ids(sys.argv[1]))
"""


@slow
def test_https_proxy(minio, pem):
    tunnels = []

    class Tunnel(http.server.BaseHTTPRequestHandler):
        def do_CONNECT(self):
            tunnels.append((self.path, self.headers["Proxy-Authorization"]))
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            with socket.create_connection(("127.0.0.1", tls.port)) as store:
                other = {store: self.connection, self.connection: store}
                waiting = selectors.PollSelector()  # select() takes no descriptor over 1,023.
                for end in other:
                    waiting.register(end, selectors.EVENT_READ)
                with contextlib.suppress(OSError):
                    while data := (ready := waiting.select()[0][0].fileobj).recv(1 << 16):
                        other[ready].sendall(data)

    minio.put("proxied/a.parquet", parquet(numbered(0, 2)))
    with Proxy(minio.port, pem=pem) as tls, serving(Tunnel) as port:
        url = minio.url("proxied", tls.port).replace("scheme=http", "scheme=https")
        variables = {"PROXY": f"http://USER:pw@127.0.0.1:{port}", "https_proxy": ""}
        exempt = ["a", "a, 127.0.0.1", "*,b"]
        printed = run_python(READER, url, *exempt, SSL_CERT_FILE=str(pem), **variables)
    assert printed.splitlines() == ["[0, 1]"] * 3
    assert set(tunnels) == {(f"127.0.0.1:{tls.port}", "Basic bWUxOnB3")}  # me1:pw


@slow
def test_a_token_that_cannot_be_renewed_is_waited_for(gcs, tmp_path, monkeypatch):
    replies = []

    class Issuer(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            token = {"access_token": "t", "token_type": "Bearer", "expires_in": 0, "id_token": ""}
            status, body = replies.pop() if replies else (200, token)
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    gcs.put("renewed/a.parquet", parquet(numbered(0, 2)))
    url = gcs.url("renewed").replace("anonymous@", "")
    with serving(Issuer) as port:
        user = {"type": "authorized_user", "token_uri": f"http://127.0.0.1:{port}/token"}
        user |= dict.fromkeys(("client_id", "client_secret", "refresh_token"), "test")
        (tmp_path / "user.json").write_text(json.dumps(user))
        monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "user.json"))
        assert ids(url) == [0, 1]
        replies += [(400, {"error": "try_later"})] * 5 + [(503, {})]
        assert ids(url) == [0, 1] and not replies
        replies += [(400, {"error": "invalid_grant"})] * 20
        with pytest.raises(PermissionError, match="gcloud auth"):
            tfe.ArrowDataset(url)


# The rest only works out addresses, and sends nothing.


def test_the_log_is_read_in_the_region_of_its_bucket(monkeypatch):
    monkeypatch.setenv("AWS_REGION", "us-east-1")
    monkeypatch.setattr(pyarrow.fs, "resolve_s3_region", {"far": "eu-north-1"}.__getitem__)
    assert delta_address(Location.of("s3://far/t"))[1]["aws_region"] == "eu-north-1"
    assert delta_address(Location.of("s3://b/t?region=r"))[1]["aws_region"] == "r"
    options = delta_address(Location.of("s3://b/t?endpoint_override=127.0.0.1&request_timeout=90"))
    assert "aws_region" not in options[1] and options[1]["timeout"] == "90000ms"


@pytest.mark.parametrize("status", [0, 1])
def test_the_log_is_read_with_the_login_of_az(tmp_path, monkeypatch, status):
    (tmp_path / "az").write_text(f"#!/bin/sh\nexit {status}\n")
    (tmp_path / "az").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    folder = Location.of("abfs://account@container/t")
    assert "azure_use_azure_cli" not in delta_address(folder)[1]
    monkeypatch.delenv("AZURE_STORAGE_SAS_TOKEN")
    assert ("azure_use_azure_cli" in delta_address(folder)[1]) == (status == 0)


@pytest.mark.parametrize(
    ("known", "uri", "expected"),
    [
        ("s3://b/t?region=r&anonymous=true", "s3a://b/a%20b", "s3://b/a b?region=r&anonymous=true"),
        ("s3://b/t?region=r&anonymous=true", "s3://other/a", "s3://other/a?anonymous=true"),
        ("s3://b/t?region=r", "gs://b/a", "gs://b/a"),
        ("s3://b/t?region=r", "file:/a", "/a"),
        ("gs://anonymous@b/t", "gs://b/a", "gs://anonymous@b/a"),
        (
            "abfs://me@127.0.0.1:9/c/t?enable_tls=false",
            "abfss://c@me.dfs.core.windows.net/a",
            "abfs://me@127.0.0.1:9/c/a?enable_tls=false",
        ),
    ],
)
def test_a_file_that_a_table_names_gets_the_tables_options(known, uri, expected):
    assert str(beside(Location.of(known), uri)) == expected


def test_a_catalogs_options_are_taken_and_its_secrets_are_not():
    properties = {"s3.endpoint": "http://127.0.0.1:9", "s3.region": "r", "s3.anonymous": "False"}
    properties |= {"s3.request-timeout": "9", "s3.secret-access-key": "secret"}
    assert str(with_iceberg_properties("s3://b/a", properties)) == (
        "s3://b/a?endpoint_override=127.0.0.1:9&scheme=http&region=r&request_timeout=9"
    )
