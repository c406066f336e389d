"""Addresses, credentials and TLS: each mistake gets a quick error that names it."""

import re
import time

import pytest
import tensorflow as tf

import tfdata_ext as tfe
from tests.helpers import elements, run_python
from tests.storage import servers
from tests.storage.helpers import PATIENCE, SOON, assert_no_secret, numbered, parquet
from tests.storage.proxy import Proxy

pytestmark = pytest.mark.slow


def with_tls(url):
    return url.replace("scheme=http", "scheme=https").replace("?enable_tls=false", "")


def assert_quick_error(url, match):
    # Another bucket or account, or a port that an earlier test had would count as a known store.
    url = re.sub("//(anonymous@)?", r"\g<0>un", url)
    start = time.monotonic()
    with pytest.raises(tf.errors.UnavailableError, match=match) as raised:
        tfe.ArrowDataset(url)
    assert time.monotonic() - start < SOON
    assert_no_secret(raised.value)


def test_a_wrong_key_or_bucket(place):
    place.put("a.parquet", parquet(numbered(0, 1)))
    for read in (tfe.ArrowDataset, tfe.TokenizedTextDataset):
        for key in ("b.parquet", "*.arrow", "b/*/c", "b/"):
            with pytest.raises(FileNotFoundError, match=f"No file matches.*{place.prefix}"):
                read(place.url(key))
        with pytest.raises(FileNotFoundError, match=r"(bucket|container) does not exist"):
            read(place.server.url("a.parquet", bucket="other"))


def test_a_wrong_endpoint(place):
    assert_quick_error(place.server.url("a.parquet", servers.free_port()), "Check the endpoint")
    place.proxy.fault = lambda request: 302
    assert_quick_error(place.url("a.parquet"), "does not answer as a store does")


def test_a_store_that_is_busy_from_the_start_is_waited_for(s3):
    url, end = s3.put("a", parquet(numbered(0, 1))), time.monotonic() + 3
    s3.proxy.fault = lambda request: 503 if time.monotonic() < end else None
    assert elements(tfe.ArrowDataset(url, "id")) == [0]


def test_a_malformed_region_is_not_taken_for_an_outage(s3):
    url = s3.put("a", parquet(numbered(0, 1))).replace("us-east-1", "us_east_1")
    try:
        # The client of pyarrow 24 sends it, and MinIO does not mind.
        assert elements(tfe.ArrowDataset(url, "id")) == [0]
    except ValueError as error:
        assert re.search("region must be set.*Check the URL", str(error))


def test_a_wrong_option_or_patience(s3, monkeypatch):
    with pytest.raises(ValueError, match=r"Unexpected query parameter.*colour"):
        tfe.ArrowDataset(s3.url("a") + "&colour=red")
    with pytest.raises(ValueError, match="port above 65535"):
        tfe.ArrowDataset(s3.server.url("a", s3.proxy.port + 2**16))
    monkeypatch.setenv(PATIENCE, "long")
    with pytest.raises(ValueError, match=f"{PATIENCE} must be a number"):
        tfe.ArrowDataset(s3.url("a"))


@pytest.mark.parametrize(
    ("server", "name"),
    [
        ("minio", "AWS_SECRET_ACCESS_KEY"),
        ("minio", "AWS_ACCESS_KEY_ID"),
        ("azurite", "AZURE_STORAGE_SAS_TOKEN"),
    ],
)
def test_wrong_credentials(request, monkeypatch, server, name):
    server = request.getfixturevalue(server)
    server.put("guarded/a.parquet", parquet(numbered(0, 1)))
    with monkeypatch.context() as patch:
        patch.setenv(name, servers.ENVIRONMENT[name][:-6] + "AAA%3D")
        for key in ("guarded/a.parquet", "guarded", "guarded/*"):
            with pytest.raises(PermissionError, match=name) as raised:
                tfe.ArrowDataset(server.url(key))
            assert_no_secret(raised.value)
    assert elements(tfe.ArrowDataset(server.url("guarded"), "id")) == [0]


def test_a_public_container_needs_no_token(azurite, monkeypatch):
    azurite.make_bucket("public", x_ms_blob_public_access="container")
    azurite.put("t/a.parquet", parquet(numbered(0, 2)), "public")
    monkeypatch.delenv("AZURE_STORAGE_SAS_TOKEN")
    url = azurite.url("t", bucket="public") + "&credential_kind=anonymous"
    assert elements(tfe.ArrowDataset(url, "id")) == [0, 1]


def test_an_object_is_read_without_the_right_to_list(s3):
    url = s3.put("a.parquet", parquet(numbered(0, 2)))
    s3.proxy.fault = lambda request: None if "a.parquet" in request.target else 403
    assert elements(tfe.ArrowDataset(url, "id")) == [0, 1]


READER = """
    import sys
    import tfdata_ext as tfe

    for url in sys.argv[1:]:
        print(*tfe.ArrowDataset(url, "id").as_numpy_iterator())
"""


def test_each_store_is_read_over_tls(minio, azurite, gcs, pem):
    urls = []
    with (
        Proxy(minio.port, pem=pem) as a,
        Proxy(azurite.port, pem=pem) as b,
        Proxy(gcs.port, pem=pem) as c,
    ):
        for server, proxy in ((minio, a), (azurite, b), (gcs, c)):
            server.put("tls/a.parquet", parquet(numbered(0, 3)))
            urls.append(with_tls(server.url("tls", proxy.port)))
        assert run_python(READER, *urls, SSL_CERT_FILE=str(pem)).splitlines() == ["0 1 2"] * 3


def test_a_certificate_that_is_not_trusted(place, pem):
    with Proxy(place.server.port, pem=pem) as proxy:
        assert_quick_error(with_tls(place.server.url("a", proxy.port)), "SSL_CERT_FILE")
        assert not proxy.requests


def test_tls_on_one_side_only(place, pem):
    advice = "Only a store with no TLS takes (scheme=http|enable_tls=false)"
    with Proxy(place.server.port, pem=pem) as proxy:
        assert_quick_error(place.server.url("a", proxy.port), advice)
    if not isinstance(place.server, servers.Gcs):  # The stand-in would wait for a line's end.
        assert_quick_error(with_tls(place.server.url("a")), advice)
