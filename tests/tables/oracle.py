"""What a column must read as, worked out from pyarrow's own Python values."""

import decimal

import pyarrow as pa
import tensorflow as tf

import tfdata_ext as tfe
from tests.helpers import outcomes


def is_readable(arrow):
    if isinstance(arrow, pa.BaseExtensionType):
        return is_readable(arrow.storage_type)
    if pa.types.is_dictionary(arrow):
        return is_readable(arrow.value_type)
    children = [arrow.field(i) for i in range(arrow.num_fields)]
    return (
        not (pa.types.is_union(arrow) or "interval" in str(arrow))
        and len({child.name for child in children}) == len(children)
        and all(is_readable(child.type) for child in children)
    )


class NullError(Exception):
    """The default rules refuse this row."""


def _decoded_type(arrow):
    if isinstance(arrow, pa.BaseExtensionType):
        return _decoded_type(arrow.storage_type)
    if pa.types.is_dictionary(arrow) or pa.types.is_run_end_encoded(arrow):
        return _decoded_type(arrow.value_type)
    return arrow


def _decoded(scalar):
    encoded = pa.ExtensionScalar | pa.DictionaryScalar | pa.RunEndEncodedScalar
    while isinstance(scalar, encoded) and scalar.is_valid:
        scalar = scalar.value
    return scalar if scalar is not None and scalar.is_valid else None


def _members(arrow):
    arrow = _decoded_type(arrow)
    if pa.types.is_map(arrow):
        return {"key": arrow.key_type, "value": arrow.item_type}
    if pa.types.is_struct(arrow):
        return {field.name: field.type for field in arrow}
    return _members(arrow.value_type) if hasattr(arrow, "value_field") else None


def _value(scalar, arrow, fill_nulls):
    is_float = pa.types.is_floating(arrow) or pa.types.is_decimal(arrow) or pa.types.is_null(arrow)
    is_bytes = "string" in str(arrow) or "binary" in str(arrow)
    if scalar is not None:
        if is_bytes:
            return scalar.as_buffer().to_pybytes()
        value = scalar.value if pa.types.is_temporal(arrow) else scalar.as_py()
        if value == value:
            return float(value) if isinstance(value, decimal.Decimal) else value
    if fill_nulls:
        return b"" if is_bytes else 0
    if is_float:
        return None  # As helpers.plain gives NaN.
    raise NullError


def _leaf(scalar, arrow, path, fill_nulls):
    scalar, arrow = _decoded(scalar), _decoded_type(arrow)
    if pa.types.is_struct(arrow):
        member = None if scalar is None else scalar[path[0]]
        return _leaf(member, arrow.field(path[0]).type, path[1:], fill_nulls)
    if not (hasattr(arrow, "value_field") or pa.types.is_map(arrow)):
        return _value(scalar, arrow, fill_nulls)
    if scalar is None and not pa.types.is_fixed_size_list(arrow):
        if fill_nulls:
            return []
        raise NullError
    if pa.types.is_map(arrow):
        index = ["key", "value"].index(path[0])
        items = scalar.values.field(index)
        return [_leaf(item, items.type, path[1:], fill_nulls) for item in items]
    items = [None] * arrow.list_size if scalar is None else scalar.values
    return [_leaf(item, arrow.value_type, path, fill_nulls) for item in items]


def expected_row(scalar, fill_nulls):
    def build(members, path):
        if members is None:
            return _leaf(scalar, scalar.type, path, fill_nulls)
        return {name: build(_members(own), (*path, name)) for name, own in members.items()}

    return build(_members(scalar.type), ())


def expected_rows(column, fill_nulls):
    """A value for each row, or NullError in its place."""
    rows = []
    for scalar in column:
        try:
            rows.append(expected_row(scalar, fill_nulls))
        except NullError:
            rows.append(NullError)
    return rows


def expected_batches(rows, size):
    def join(batch):
        if NullError in batch:
            return NullError
        if isinstance(batch[0], dict):
            return {name: join([row[name] for row in batch]) for name in batch[0]}
        return batch

    return [join(rows[start : start + size]) for start in range(0, len(rows), size)]


def read(source, name, **arguments):
    """Our elements in the form of `expected_rows` and `expected_batches`."""
    dataset = tfe.ArrowDataset(source, name, **arguments)
    seen = outcomes(dataset)
    assert len(seen) == len(dataset)
    return [
        NullError if isinstance(o, tf.errors.InvalidArgumentError) and "is null" in o.message else o
        for o in seen
    ]
