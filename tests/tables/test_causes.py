"""Only damage is called damage."""

import pyarrow.compute as pc
import pytest
import tensorflow as tf

import tfdata_ext as tfe
from tests.table_files import numbers, write
from tfdata_ext._columns import arrow_types
from tfdata_ext._tables import parts


@pytest.mark.parametrize("kind", [TypeError, KeyError, IndexError, ValueError])
@pytest.mark.parametrize(
    "owner, name",
    [(parts.Part, "__post_init__"), (parts.Derived, "array"), (arrow_types, "members_of")],
)
def test_a_bug_keeps_its_own_error(tmp_path, monkeypatch, owner, name, kind):
    def bug(*_):
        raise kind("a bug")

    write(numbers(3), tmp_path / "k=1" / "a")
    monkeypatch.setattr(owner, name, bug)
    with pytest.raises(kind, match="a bug"):
        tfe.ArrowDataset(tmp_path, filter=pc.field("x") > pc.field("k"))


@pytest.mark.parametrize("form", ["parquet", "stream"])
@pytest.mark.parametrize("text", [b"{", b"\xff", b"[1]", b'{"index_columns": [{"name": "i"}]}'])
def test_malformed_metadata_is_damage(tmp_path, form, text):
    path = write(numbers(3).replace_schema_metadata({b"pandas": text}), tmp_path / "a", form)
    with pytest.raises(tf.errors.DataLossError, match="a is damaged: its pandas metadata"):
        tfe.ArrowDataset(path)
