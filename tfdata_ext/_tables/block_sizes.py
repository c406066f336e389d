"""Estimates how much memory each row group or record batch takes once it is decoded.

A shuffle's windows follow the estimates for all columns, so those must stay the same in later
releases, and cannot depend on the selection or on where a file lies.
"""

import contextlib
import dataclasses

import numpy as np
import pyarrow as pa
import tensorflow as tf

from tfdata_ext._columns import arrow_types
from tfdata_ext._storage.location import for_each
from tfdata_ext._tables.blocks import decoded_bytes, read_columns
from tfdata_ext._tables.parts import Format, Part
from tfdata_ext._tables.table import OpenTable

OFFSET_BYTES = 4
MAX_BYTES = 2**62
_SAMPLED_FILES = 4


@dataclasses.dataclass
class BlockSizes:
    """With an entry for each block of each part. The bytes are those of one row."""

    rows: np.ndarray
    selected_bytes: np.ndarray
    all_bytes: np.ndarray

    @property
    def bounds(self) -> np.ndarray:
        return np.cumsum([0, *self.rows], dtype=np.int64)


def fixed_bytes(logical: arrow_types.Logical) -> int | None:
    """A row's size, where the type gives it."""
    if isinstance(logical, arrow_types.Scalar) and logical.dtype != tf.string:
        return max(logical.arrow.bit_width // 8, 1) if logical != arrow_types.NULL else 1
    if isinstance(logical, arrow_types.ListOf) and logical.level.size is not None:
        item = fixed_bytes(logical.item)
        return item and item * logical.level.size
    return None


def _sizes_by_type(schema: pa.Schema) -> dict[str, int | None]:
    return {field.name: fixed_bytes(arrow_types.logical_type(field.type)) for field in schema}


def _sampled_bytes(parts: list[Part]) -> dict[str, float]:
    """A row's size in each column whose type leaves that open, which no IPC header gives."""
    sampled: dict[str, float] = {}
    for part in parts[:: -(-len(parts) // _SAMPLED_FILES) or 1]:
        schema = part.stored_schema
        sizes = _sizes_by_type(schema)
        names = [name for name, size in sizes.items() if not size and schema.names.count(name) == 1]
        # Damage is reported when the batch's turn comes, if it is in a selected column.
        with contextlib.suppress(tf.errors.DataLossError, ValueError):
            batch = next(read_columns(part, names), None) if names else None
            if not batch:
                continue
            for name in names:
                sampled[name] = max(sampled.get(name, 0), batch[name].nbytes / len(batch))
    return sampled


def _by_types(part: Part, names: set[str], sampled: dict[str, float]) -> np.ndarray:
    """For each block, the bytes of the selected columns and of all."""
    sizes = _sizes_by_type(part.stored_schema)
    each = {name: size or sampled.get(name, OFFSET_BYTES) for name, size in sizes.items()}
    selected = names & each.keys()
    pairs = np.outer(part.block_rows, [sum(each[name] for name in selected), sum(each.values())])
    if part.least_block_bytes is not None:
        unexplained = np.maximum(part.least_block_bytes - pairs[:, 1], 0)
        pairs = pairs + np.outer(unexplained, [not all(sizes[name] for name in selected), True])
    return pairs


def _by_footer(part: Part, names: set[str]) -> np.ndarray:
    with contextlib.suppress(pa.ArrowInvalid):  # Then reading it will say so.
        return decoded_bytes(part, [name for name in part.stored_schema.names if name in names])
    return _by_types(part, names, {})


def estimate(table: OpenTable, names: set[str], shuffles: bool, may_fit: bool) -> BlockSizes:
    """Rows that are read in order need it only to find large blocks, or if they `may_fit`."""
    parts = table.parts
    ipc = [part for part in parts if part.format != Format.PARQUET]
    sampled = _sampled_bytes(ipc) if shuffles else {}

    def of_part(part: Part) -> np.ndarray:
        if part.format == Format.PARQUET and (shuffles or may_fit or part.has_large_blocks):
            return _by_footer(part, names)
        return _by_types(part, names, sampled)

    by_location = {part.location: part for part in parts if part.location}
    found = for_each("Measuring", lambda own: of_part(by_location[own]), list(by_location))
    of_location = dict(zip(by_location, found, strict=True))
    pairs = np.concatenate([of_location[part.location] for part in parts if part.location])
    rows = np.concatenate([part.block_rows for part in parts])
    selected, whole = (pairs / np.maximum(rows, 1)[:, None]).T
    return BlockSizes(rows, selected, np.ceil(np.clip(whole, 1, MAX_BYTES)).astype(np.int64))
