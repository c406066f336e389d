"""A valid file is read, or refused for what it is. It is never called damaged."""

import base64

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pyarrow.parquet.encryption as encryption
import pytest
import tensorflow as tf

import tfdata_ext as tfe
from tests.helpers import elements
from tests.table_files import write


@pytest.mark.parametrize("depth", [40, 70, 200])
@pytest.mark.parametrize("wrap", [pa.list_, lambda inner: pa.struct([("a", inner)])])
def test_deep_nesting(tmp_path, depth, wrap):
    nested = pa.int64()
    for _ in range(depth):
        nested = wrap(nested)
    pq.write_table(pa.table({"deep": pa.nulls(1, nested)}), tmp_path / "a", store_schema=False)
    with pytest.raises(ValueError, match="nested more than 32 levels"):
        tfe.ArrowDataset(tmp_path / "a")


@pytest.mark.parametrize("method", ["write_parquet", "write_ipc", "write_ipc_stream"])
def test_128_bit_integers_from_polars(tmp_path, method):
    frame = pl.DataFrame({"x": [1], "big": pl.Series([2**100], dtype=pl.Int128)})
    getattr(frame, method)(tmp_path / "a")
    with pytest.raises(ValueError, match=r"cannot read .*more than 64 bits.* Cast or drop"):
        tfe.ArrowDataset(tmp_path / "a")
    assert elements(tfe.ArrowDataset(frame, "x")) == [1]


class OpenKeys(encryption.KmsClient):
    def __init__(self, config):
        super().__init__()

    def wrap_key(self, key, master):
        return base64.b64encode(key)

    def unwrap_key(self, wrapped, master):
        return base64.b64decode(wrapped)


@pytest.mark.parametrize("has_plain_footer", [False, True])
def test_encrypted_parquet(tmp_path, has_plain_footer):
    settings = encryption.EncryptionConfiguration(
        footer_key="f", column_keys={"k": ["secret"]}, plaintext_footer=has_plain_footer
    )
    properties = encryption.CryptoFactory(OpenKeys).file_encryption_properties(
        encryption.KmsConnectionConfig(), settings
    )
    pq.write_table(
        pa.table({"x": [1], "secret": [2]}), tmp_path / "a", encryption_properties=properties
    )
    with pytest.raises(ValueError, match=r"is encrypted.*decryption_properties"):
        tfe.ArrowDataset(tmp_path / "a")
    if has_plain_footer:
        assert elements(tfe.ArrowDataset(tmp_path / "a", "x", shuffle=True)) == [1]


@pytest.mark.slow
def test_lists_of_strings_over_2_gb_in_one_row_group(tmp_path):
    rows, size = 2100, 1 << 20
    words = pa.DictionaryArray.from_arrays(np.zeros(rows, np.int32), ["a" * size])
    lists = pa.ListArray.from_arrays(np.arange(rows + 1, dtype=np.int32), words)
    pq.write_table(
        pa.table({"words": lists}), tmp_path / "a", store_schema=False, write_statistics=False
    )
    batches = tfe.ArrowDataset(tmp_path / "a", "words", batch_size=10)
    lengths = batches.map(lambda batch: tf.strings.length(batch.flat_values)).unbatch()
    assert elements(lengths) == [size] * rows


@pytest.mark.parametrize("form", ["parquet", "file"])
def test_a_filter_on_members_beside_strings_that_are_not_utf8(tmp_path, form):
    raw = pa.array([b"\xff", b"a"]).view(pa.string())
    who = pa.StructArray.from_arrays([raw, pa.array([1, 2])], ["name", "age"])
    path = write({"who": who}, tmp_path / "a", form)
    kept = tfe.ArrowDataset(path, "who.name", filter=pc.field("who", "age") == 1)
    assert elements(kept) == [b"\xff"]
