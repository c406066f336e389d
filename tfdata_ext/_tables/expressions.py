"""Runs a `pyarrow.compute.Expression` on rows in memory."""

import pyarrow as pa
import pyarrow.compute as pc


def applied(expression: pc.Expression, piece: pa.Table | pa.RecordBatch) -> pa.ChunkedArray:
    import pyarrow.dataset  # Slow to import, and only a filter needs it.

    scanner = pyarrow.dataset.dataset(piece).scanner({"keep": expression}, use_threads=False)
    return scanner.to_table()["keep"]


def fits(expression: pc.Expression, fields: list[pa.Field], rows: int = 0) -> bool:
    """Whether two times may be compared shows only on a row."""
    try:
        applied(expression, pa.table({own.name: pa.nulls(rows, own.type) for own in fields}))
    except pa.ArrowException:
        return False
    return True
