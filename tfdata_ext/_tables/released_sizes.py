"""Opens stored checkpoints of format 1, whose shuffles pooled blocks by these estimates."""

import contextlib

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import tensorflow as tf

from tfdata_ext._columns import arrow_types
from tfdata_ext._columns.schema import ColumnPath
from tfdata_ext._tables.block_sizes import MAX_BYTES, OFFSET_BYTES, fixed_bytes
from tfdata_ext._tables.blocks import encoded_bytes, read_columns
from tfdata_ext._tables.parts import Format, Part
from tfdata_ext._tables.table import OpenTable

_SAMPLED_FILES = 4
_SAMPLED_ROWS = 1024


def _items(lists: pa.Array) -> pa.Array:
    """A slice of the child. pyarrow's flatten() aborts the process on some maps."""
    if isinstance(lists, pa.FixedSizeListArray):
        size = lists.type.list_size
        return lists.values.slice(lists.offset * size, len(lists) * size)
    if isinstance(lists, pa.ListViewArray | pa.LargeListViewArray):
        return lists.values
    return lists.values[lists.offsets[0].as_py() : lists.offsets[-1].as_py()]


def _plain_bytes(array: pa.Array, members: ColumnPath) -> int:
    """The size without dictionaries, which Parquet's metadata can understate a thousandfold."""
    if len(array) == 0:
        return 0
    if isinstance(array, pa.ExtensionArray):
        return _plain_bytes(array.storage, members)
    if isinstance(array, pa.DictionaryArray):
        return _plain_bytes(array.dictionary, members) * len(array) // max(len(array.dictionary), 1)
    if isinstance(array, pa.StructArray) and members and members[0] in array.type.names:
        return _plain_bytes(array.field(members[0]), members[1:])
    if isinstance(array, pa.MapArray) and members:
        side = _items(array).field(int(members[0] == "value"))
        return OFFSET_BYTES * len(array) + _plain_bytes(side, members[1:])
    if arrow_types.is_list(array.type):
        return OFFSET_BYTES * len(array) + _plain_bytes(_items(array), members)
    if array.type in (pa.string(), pa.binary(), pa.large_string(), pa.large_binary()):
        return OFFSET_BYTES * len(array) + pc.sum(pc.binary_length(array), min_count=0).as_py()
    fixed = fixed_bytes(arrow_types.logical_type(array.type))
    return array.nbytes if fixed is None else fixed * len(array)


def _counts_as_sample(array: pa.Array) -> bool:
    """Format 1 leaves out a sample with invalid values, unless they are plain strings."""
    values = array.dictionary if isinstance(array, pa.DictionaryArray) else array
    try:
        if values.type != pa.string():
            values.validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def _sampled_row_bytes(table: OpenTable, paths: list[ColumnPath]) -> float:
    step = -(-len(table.parts) // _SAMPLED_FILES)
    sizes = []
    for part in table.parts[::step]:
        present = set(part.schema.names)
        held = [path for path in paths if path[0] in present]
        names = list(dict.fromkeys(path[0] for path in held))
        # Damage is reported when the block's turn comes.
        with contextlib.suppress(tf.errors.DataLossError):
            sample = next(read_columns(part, names, _SAMPLED_ROWS), None)
            if held and sample is not None and all(map(_counts_as_sample, sample.columns)):
                size = sum(_plain_bytes(sample.column(path[0]), path[1:]) for path in held)
                sizes.append(size / sample.num_rows)
    return sum(sizes) / max(len(sizes), 1)


def _least_bytes(part: Part, paths: list[ColumnPath]) -> np.ndarray | int:
    """A lower bound that follows each row group, which a sample cannot."""
    names = [path[0] for path in paths if len(path) == 1]
    if names and part.format == Format.PARQUET:
        with contextlib.suppress(pa.ArrowInvalid):
            return encoded_bytes(part, names)
    return 0


def decoded_bytes(table: OpenTable, paths: list[ColumnPath], sample: bool) -> np.ndarray:
    """An estimate for each block of each part."""
    sizes = {path: fixed_bytes(table.schema.type_at(path, may_be_absent=True)) for path in paths}
    fixed = sum(size or 0 for size in sizes.values())
    varying = [path for path, size in sizes.items() if size is None]
    per_row = OFFSET_BYTES * len(varying)
    sampled = _sampled_row_bytes(table, varying) if sample and varying else 0
    estimates = []
    for part in table.parts:
        rows = part.block_rows.astype(float)
        encoded = _least_bytes(part, varying) if sample or part.has_large_blocks else 0
        estimate = rows * fixed + np.maximum(rows * max(sampled, per_row), encoded)
        estimates.append(np.minimum(estimate, MAX_BYTES).astype(np.int64))
    return np.concatenate(estimates)
