"""Which rows of a source are read: `filter`, `subset` and `shard`."""

import dataclasses
import numbers
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfdata_ext import _arguments
from tfdata_ext._sources import TableSource


@dataclasses.dataclass(frozen=True)
class Rows:
    """Row numbers across all files. A range takes no memory."""

    numbers: range | np.ndarray

    def __len__(self) -> int:
        return len(self.numbers)

    def slice(self, start: int, stop: int) -> "Rows":
        return Rows(self.numbers[start:stop])

    def subset(self, fractions: Any) -> "Rows":
        if fractions is None:
            return self
        start, stop = _arguments.pair("subset", fractions, "(start, stop)")
        if not isinstance(start, numbers.Real) or not isinstance(stop, numbers.Real):
            raise TypeError(f"subset must be two numbers such as (0, 0.9), got {fractions!r}.")
        if not 0 <= float(start) <= float(stop) <= 1:
            raise ValueError(f"subset needs 0 <= start <= stop <= 1, got {fractions!r}.")
        return self.slice(int(float(start) * len(self)), int(float(stop) * len(self)))

    def filter(self, source: TableSource, expression: Any) -> "Rows":
        if expression is None:
            return self
        keep = _evaluate(source, expression)
        if isinstance(self.numbers, range):
            first = self.numbers.start
            return Rows(np.flatnonzero(keep[first : self.numbers.stop]) + first)
        return Rows(self.numbers[keep[self.numbers]])


def _apply(expression: pc.Expression, table: pa.Table) -> pa.ChunkedArray:
    import pyarrow.dataset  # Slow to import, and only a filter needs it.

    scanner = pyarrow.dataset.dataset(table).scanner({"keep": expression}, use_threads=False)
    return scanner.to_table()["keep"]


def _computable(arrow: pa.DataType) -> pa.DataType:
    """pyarrow has few compute functions for views."""
    plain = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
    if pa.types.is_dictionary(arrow) and arrow.value_type in plain:
        return pa.dictionary(arrow.index_type, plain[arrow.value_type])
    return plain.get(arrow, arrow) if not isinstance(arrow, pa.BaseExtensionType) else arrow


def _referenced_fields(source: TableSource, expression: pc.Expression) -> list[pa.Field]:
    """pyarrow does not list them, so each candidate is left out in turn."""
    text = str(expression)
    fields: dict[str, pa.Field] = {}
    for variant in source.variants:
        for field in variant.schema:
            is_known = field.name in fields and fields[field.name].type != pa.null()
            if not is_known and (field.name in text or "FieldPath" in text):
                fields[field.name] = pa.field(field.name, _computable(field.type))

    def bind(fields: list[pa.Field]) -> pa.DataType:
        return _apply(expression, pa.Table.from_batches([], pa.schema(fields))).type

    needed = list(fields.values())
    try:
        result = bind(needed)
    except pa.ArrowException as error:
        reason = str(error).partition("\n")[0]
        raise ValueError(
            f"filter={text} does not fit the columns {source.names!s:.500}: {reason}"
        ) from None
    if result != pa.bool_():
        raise ValueError(f"filter={text} gives {result}. It must be a condition.")
    for field in [] if "FieldPath" in text else list(needed):
        others = [other for other in needed if other is not field]
        try:
            bind(others)
        except pa.ArrowException:
            continue
        needed = others
    return needed


def _evaluate(source: TableSource, expression: Any) -> np.ndarray:
    """For each row, whether the condition is true. Null is not."""
    if not isinstance(expression, pc.Expression):
        raise TypeError(
            'filter must be a pyarrow.compute.Expression such as pc.field("age") > 18, '
            f"got {expression!r:.200}."
        )
    fields = _referenced_fields(source, expression)
    keep = np.empty(source.rows, bool)
    row = 0
    for batch in source.read([field.name for field in fields]):
        try:
            for index, field in enumerate(fields):
                column = batch.column(index)
                wanted = field.type if column.type == pa.null() else _computable(column.type)
                if wanted != column.type:
                    batch = batch.set_column(index, field.name, column.cast(wanted))
            result = _apply(expression, pa.Table.from_batches([batch]))
        except pa.ArrowException as error:
            raise ValueError(f"filter={expression} cannot be evaluated: {error}") from None
        keep[row : row + batch.num_rows] = result.fill_null(False).to_numpy()
        row += batch.num_rows
    return keep
