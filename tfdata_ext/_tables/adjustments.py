"""What each file needs for a leaf beyond the plan: values that it lacks, a unit, or a name."""

import decimal
import math
import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

import pyarrow as pa
import tensorflow as tf

from tfdata_ext._columns import arrow_types
from tfdata_ext._columns.leaves import Leaf
from tfdata_ext._columns.schema import ColumnPath
from tfdata_ext._tables.partitions import parsed_as
from tfdata_ext._tables.parts import FILE_COLUMN, ROW_COLUMN, Derived
from tfdata_ext._tables.renaming import Renaming
from tfdata_ext._tables.table import OpenTable

_SCALE, _NULL, _SEQUENCE, _TEXT, _REAL, _DECIMAL = range(6)


class Adjustment(NamedTuple):
    """As Adjustment in the kernels. Stored checkpoints hold a digest of these, in their order."""

    file: int
    leaf: int
    kind: int
    first: int = 0
    scale: int = 0
    text: bytes = b""


def _unstored(file: int, leaf: int, column: Derived) -> Adjustment:
    if isinstance(column.value, int):
        return Adjustment(file, leaf, _SEQUENCE, column.value, column.step)
    if isinstance(column.value, float):
        if math.isnan(column.value):
            return Adjustment(file, leaf, _NULL)
        return Adjustment(file, leaf, _REAL, *struct.unpack("q", struct.pack("d", column.value)))
    if isinstance(column.value, decimal.Decimal):
        stored = column.array(0, 1).buffers()[1].to_pybytes()
        return Adjustment(file, leaf, _DECIMAL, scale=column.type.scale, text=stored)
    if column.value is None:
        return Adjustment(file, leaf, _NULL)
    return Adjustment(file, leaf, _TEXT, text=column.value)


def _tick_nanoseconds(logical: arrow_types.Logical | None) -> int | None:
    scalar = logical and arrow_types.innermost(logical)
    if isinstance(scalar, arrow_types.Scalar) and pa.types.is_temporal(scalar.arrow):
        return arrow_types.tick_nanoseconds(scalar.arrow)
    return None


def _converts(stored: arrow_types.Logical, declared: arrow_types.Logical | None) -> bool:
    """The kernel casts between numbers, and not between them and text."""
    ends = [arrow_types.innermost(own) for own in (stored, declared or arrow_types.NULL)]
    scalars = [own for own in ends if isinstance(own, arrow_types.Scalar)]
    return arrow_types.NULL in ends or len({own.dtype == tf.string for own in scalars}) < 2


def _between_schemas(table: OpenTable, index: int, leaf: Leaf) -> Iterator[Adjustment]:
    wanted = _tick_nanoseconds(table.schema.type_at(leaf.path, may_be_absent=True))
    for variant in table.schema.variants:
        stored = variant.stored or variant
        own = stored.type_at(leaf.path)
        if own is None and stored.has_lists_above(leaf.path):
            continue  # The lists are read, by a stored path that ends early.
        if variant.stored and own and not _converts(own, variant.type_at(leaf.path)):
            raise ValueError(
                f'Column "{leaf.label}" of {variant.path} is {stored.describe(leaf.path[0])}, but '
                f"its table declares {variant.describe(leaf.path[0])}. Declare the stored type."
            )
        if own is None:
            yield from (Adjustment(file, index, _NULL) for file in variant.parts)
        elif wanted and (tick := _tick_nanoseconds(own) or wanted) != wanted:
            scale = tick // wanted or -(wanted // tick)
            yield from (Adjustment(file, index, _SCALE, scale=scale) for file in variant.parts)


def adjustments_for(table: OpenTable, leaves: list[Leaf]) -> Iterator[Adjustment]:
    unstored = {FILE_COLUMN, ROW_COLUMN, *(name for part in table.parts for name in part.derived)}
    variants = table.schema.variants
    for index, leaf in enumerate(leaves):
        name = leaf.path[0]
        for file, part in enumerate(table.parts) if name in unstored else ():
            if column := part.unstored(name):
                dtype = tf.float64 if leaf.derivation else leaf.dtype
                column = parsed_as(dtype, name, part) if leaf.parses_partition else column
                yield _unstored(file, index, column)
        if (len(variants) > 1 or variants[0].stored) and name in table.schema.names:
            yield from _between_schemas(table, index, leaf)


def stored_paths_for(table: OpenTable, leaves: list[Leaf]) -> list[dict[str, Any]]:
    """For each group of files that knows the leaves by other paths: its files, and those paths."""
    groups: dict[Renaming, list[int]] = {}
    for file, part in enumerate(table.parts):
        if part.renaming:
            groups.setdefault(part.renaming, []).append(file)
    files_by_paths: dict[tuple[ColumnPath, ...], list[int]] = {}
    for renaming, files in groups.items():
        paths = tuple(renaming.stored_path(leaf.path) or leaf.path for leaf in leaves)
        files_by_paths.setdefault(paths, []).extend(files)
    files_by_paths.pop(tuple(leaf.path for leaf in leaves), None)
    return [
        {"files": files, "paths": list(map(list, paths))} for paths, files in files_by_paths.items()
    ]
