"""How much text a row holds, so that a pass over long values can take few rows at once."""

import numpy as np

from tfdata_ext._base.errors import reporting_damage
from tfdata_ext._storage.location import for_each
from tfdata_ext._tables.blocks import encoded_bytes, read_columns
from tfdata_ext._tables.parts import Format, Part
from tfdata_ext._tables.table import OpenTable


def _of_file(part: Part, names: list[str]) -> float:
    with reporting_damage(part):
        is_parquet = part.format == Format.PARQUET
        sizes = encoded_bytes(part, names) if is_parquet else part.least_block_bytes
    return np.max(sizes / np.maximum(part.block_rows, 1), initial=0)


def widest_row_bytes(table: OpenTable, names: set[str]) -> float:
    """About, in the row group or record batch whose rows are longest in these columns."""

    def stored(part: Part) -> list[str]:
        return [name for name in part.stored_schema.names if name in names]

    files = {part.location: part for part in table.parts if part.location and stored(part)}
    widths = for_each("Measuring", lambda at: _of_file(files[at], stored(files[at])), list(files))
    # The headers of compressed IPC give only the size after compression.
    packed = [own for own in files.values() if own.format == Format.IPC and not own.is_addressable]
    batches = [next(read_columns(part, stored(part)), None) for part in packed[:1]]
    if table.in_memory is not None and names:
        batches += table.in_memory.select(stored(table.parts[0])).to_batches()
    return max([0, *widths, *(batch.nbytes / len(batch) for batch in batches if batch)])
