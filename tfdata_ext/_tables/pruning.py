"""Settles a `filter` for whole blocks, from folders' names and Parquet's statistics.

pyarrow simplifies the condition under what is known of each block. Floats are left out, since
their statistics say nothing of NaN.
"""

import functools
import itertools
import json
import operator
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pyarrow.compute as pc

from tfdata_ext._base.errors import parsing, reporting_damage
from tfdata_ext._columns import arrow_types
from tfdata_ext._tables.blocks import Statistics, statistics
from tfdata_ext._tables.parts import Part

# A column's values in a block meet at least one of these.
Cases = list[pc.Expression]
# pyarrow reasons as if every cast kept the order, and as if NaN had a place in it.
MISLEADS = re.compile(r"\bcast\(|\bnan\b")
_MAX_CASES = 8
_FOOTERS_AT_ONCE = 16


def _meetable(condition: pc.Expression, schema: pa.Schema, known: list[list[Cases]]) -> list[bool]:
    """For each block, of which so much is known, whether a row may meet the condition."""
    import pyarrow.dataset  # Slow to import, and only a filter needs it.
    import pyarrow.fs

    names, guarantees = [], []
    for index, columns in enumerate(known):
        usable: list[Cases] = [[pc.scalar(True)]]
        for cases in sorted(columns, key=len):
            if len(cases) * functools.reduce(operator.mul, map(len, usable)) <= _MAX_CASES:
                usable.append(cases)
        for case in itertools.product(*usable):
            names.append(str(index))
            guarantees.append(functools.reduce(operator.and_, case))
    # These stand for no files, and none is opened.
    blocks = pyarrow.dataset.FileSystemDataset.from_paths(
        names, schema, pyarrow.dataset.IpcFileFormat(), pyarrow.fs.LocalFileSystem(), guarantees
    )
    kept = {int(fragment.path) for fragment in blocks.get_fragments(condition)}
    return [index in kept for index in range(len(known))]


def verdicts_of(
    condition: pc.Expression, schema: pa.Schema, known: list[list[Cases]]
) -> list[bool | None]:
    if not any(known):
        return [None] * len(known)
    try:
        some = _meetable(condition, schema, known)
        not_all = _meetable(~condition | condition.is_null(), schema, known)
    except pa.ArrowException:  # Reading the rows will say why, if it matters.
        return [None] * len(known)
    return [None if kept and left else kept for kept, left in zip(some, not_all, strict=True)]


def _from_folders(part: Part, schema: pa.Schema) -> list[Cases]:
    partitions = {name: own for name, own in part.derived.items() if own.is_partition}
    return [
        [pc.field(name).is_null() if own.value is None else pc.field(name) == own.array(0, 1)[0]]
        for name, own in partitions.items()
        if name in schema.names and schema.field(name).type == own.type
    ]


def has_exact_order(arrow: pa.DataType) -> bool:
    is_whole = pa.types.is_integer(arrow) or pa.types.is_temporal(arrow) or arrow == pa.bool_()
    return is_whole or arrow_types.is_string(arrow)


def _from_statistics(part: Part, field: pa.Field, own: Statistics) -> Iterator[Cases | None]:
    """For each block."""
    try:
        least, greatest = own.least.cast(field.type), own.greatest.cast(field.type)
    except pa.ArrowException:
        least = greatest = pa.nulls(len(own.nulls))
    else:
        if pc.any(pc.greater(least, greatest)).as_py():  # Its writer has an order of its own.
            least = greatest = pa.nulls(len(own.nulls))
    column = pc.field(field.name)
    for rows, low, high, nulls in zip(
        part.block_rows, least, greatest, own.nulls.to_pylist(), strict=True
    ):
        if nulls == rows:
            yield [column.is_null()]
        elif low.is_valid and high.is_valid:
            inside = column == low if low == high else (column >= low) & (column <= high)
            yield [inside] if nulls == 0 else [inside, column.is_null()]
        else:
            yield None


def _ranked_by_category(part: Part) -> set[str]:
    """fastparquet takes a categorical's first and last category for its least and greatest."""
    with reporting_damage(part), parsing("its pandas metadata"):
        pandas = json.loads((part.stored_schema.metadata or {}).get(b"pandas") or "{}")
        if (pandas.get("creator") or {}).get("library") != "fastparquet":
            return set()
        return {own["name"] for own in pandas["columns"] if own["pandas_type"] == "categorical"}


def _known_of_blocks(part: Part, schema: pa.Schema) -> list[list[Cases]]:
    known = [_from_folders(part, schema) for _ in part.block_rows]
    stored = {field.name: without_dictionary(field).type for field in part.stored_schema}
    misranked = _ranked_by_category(part)
    names = [
        f.name
        for f in schema
        if has_exact_order(f.type)
        and f.type == stored.get(f.name, pa.null())
        and f.name not in misranked
    ]
    for name, own in statistics(part, names).items():
        for columns, cases in zip(
            known, _from_statistics(part, schema.field(name), own), strict=True
        ):
            columns += [cases] if cases else []
    return known


def without_dictionary(field: pa.Field) -> pa.Field:
    arrow = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
    return pa.field(field.name, arrow_types.without_views(arrow))


def settle(
    parts: list[Part], condition: pc.Expression, fields: list[pa.Field]
) -> list[list[bool | None]]:
    """For each part and block, whether all its rows meet the condition or none, if that is sure."""
    schema = pa.schema(map(without_dictionary, fields))
    by_folder = verdicts_of(condition, schema, [_from_folders(part, schema) for part in parts])
    if MISLEADS.search(str(condition)):
        return [[own] * len(part.block_rows) for part, own in zip(parts, by_folder, strict=True)]
    doubtful = [part for part, verdict in zip(parts, by_folder, strict=True) if verdict is None]
    with ThreadPoolExecutor(_FOOTERS_AT_ONCE) as pool:
        known = [
            own
            for blocks in pool.map(_known_of_blocks, doubtful, itertools.repeat(schema))
            for own in blocks
        ]
    by_block = iter(verdicts_of(condition, schema, known))
    return [
        [next(by_block) if verdict is None else verdict for _ in part.block_rows]
        for part, verdict in zip(parts, by_folder, strict=True)
    ]
