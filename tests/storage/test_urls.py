"""URLs that are refused before any request, and file:// URLs."""

import traceback
from pathlib import Path

import pytest

import tfdata_ext as tfe
from tests.storage.helpers import numbered, parquet, values, write
from tfdata_ext._storage.delta_urls import delta_address, delta_folder
from tfdata_ext._storage.location import Location

SECRET = "hunter2hunter2"


# Only parsed, so that a refusal that failed would still send nothing.
@pytest.mark.parametrize(
    ("url", "variable"),
    [
        (f"s3://key:{SECRET}@bucket/a", "AWS_SECRET_ACCESS_KEY"),
        (f"s3://key:{SECRET}/more@bucket/a", "AWS_SECRET_ACCESS_KEY"),
        (f"s3://key:12/{SECRET}@bucket/a", "AWS_SECRET_ACCESS_KEY"),
        (f"s3://key:{SECRET}?more@bucket/a", "AWS_SECRET_ACCESS_KEY"),
        (f"s3://{SECRET}@bucket/a", "AWS_ACCESS_KEY_ID"),
        (f"s3://bucket/a?X-Amz-Signature={SECRET}", "AWS_SECRET_ACCESS_KEY"),
        (f"s3://bucket/a?region=x&session_token={SECRET}", "AWS_SESSION_TOKEN"),
        (f"s3://bucket/a?endpoint_override=me:{SECRET}@127.0.0.1", "AWS_SECRET_ACCESS_KEY"),
        (f"gs://me:{SECRET}@bucket/a", "GOOGLE_APPLICATION_CREDENTIALS"),
        (f"abfs://account:{SECRET}@container/a", "AZURE_STORAGE_SAS_TOKEN"),
        (f"abfss://account@container/a?sv=1&%73ig={SECRET}", "AZURE_STORAGE_SAS_TOKEN"),
        (f"abfs://account@container/a?client_secret={SECRET}", "AZURE_CLIENT_SECRET"),
        (Path(f"s3://key:{SECRET}@bucket/a"), "AWS_SECRET_ACCESS_KEY"),
        (f" s3://key:{SECRET}@bucket/a", "AWS_SECRET_ACCESS_KEY"),
        (f"https://127.0.0.1/a?sig={SECRET}", "environment"),
    ],
)
def test_a_secret_is_refused_and_not_repeated(url, variable):
    with pytest.raises(ValueError, match=variable) as raised:
        Location.of(url)
    assert SECRET not in "".join(traceback.format_exception(raised.value))


def test_each_reader_refuses_a_secret(s3):
    url = s3.url("a").replace("s3://", f"s3://key:{SECRET}@")
    for read in (
        tfe.ArrowDataset,
        lambda url: tfe.ArrowDataset([url]),
        tfe.TokenizedTextDataset,
        tfe.from_huggingface,
        tfe.Vocab.from_file,
        tfe.load_columns,
        lambda url: tfe.save_columns("id", url),
        lambda url: tfe.adapt(tfe.Scale("id"), url),
    ):
        with pytest.raises(ValueError, match="holds a password") as raised:
            read(url)
        assert SECRET not in str(raised.value)
    with pytest.raises(TypeError, match="got a list") as raised:
        tfe.ArrowDataset([[url]])
    assert SECRET not in str(raised.value)
    assert not s3.proxy.requests


def test_a_path_after_the_options_is_refused(s3):
    with pytest.raises(ValueError, match="Put the path before"):
        tfe.ArrowDataset(s3.url("folder") + "/a.parquet")
    assert not s3.proxy.requests


def test_file_urls(tmp_path):
    write(tmp_path, {"a b/k=1/x.parquet": parquet(numbered(0, 2))})
    folder = (tmp_path / "a b").as_uri()
    for url in (folder, folder + "/*/*.parquet", folder.replace("://", "://localhost")):
        assert values(tfe.ArrowDataset(url, "k", batch_size=9)) == [1, 1]
    with pytest.raises(ValueError, match="names a host"):
        tfe.ArrowDataset("file://data/x.parquet")


def test_what_is_no_url_of_a_store():
    with pytest.raises(FileNotFoundError, match="must start with s3://"):
        tfe.ArrowDataset("ftp://127.0.0.1/a.parquet")
    with pytest.raises(FileNotFoundError, match="as a string"):
        tfe.ArrowDataset(Path("s3://bucket/a.parquet"))


@pytest.mark.parametrize(
    ("url", "uri", "same"),
    [
        ("s3://b/t?endpoint_override=127.0.0.1:9&scheme=http&region=r", "s3://b/t", None),
        ("gs://anonymous@b/t", "gs://b/t", None),
        ("abfs://a@127.0.0.1:9/c/t?enable_tls=false", "az://c/t", None),
        ("abfs://a@c/t?credential_kind=anonymous", "az://c/t", None),
        ("abfss://c@a.dfs.core.windows.net/t", "az://c/t", "abfs://a@c/t"),
        ("abfs://a.blob.core.windows.net/c/t", "az://c/t", "abfs://a@c/t"),
    ],
)
def test_addresses_go_to_deltalake_and_back(url, uri, same):
    address = delta_address(Location.of(url))
    assert address[0] == uri
    assert str(delta_folder(*address)) == (same or url)
