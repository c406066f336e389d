"""A set of a table's rows, at one bit for each row that it spans."""

import dataclasses
from collections.abc import Iterator

import numpy as np

_PIECE_ROWS = 1 << 20


@dataclasses.dataclass
class RowFlags:
    """Bit i of `bits`, from the low end of each byte, stands for the row `first_row + i`."""

    bits: np.ndarray
    first_row: int = 0
    count: int = 0

    @classmethod
    def none_of(cls, rows: int) -> "RowFlags":
        # Pages of zeros take no memory until they are written to.
        return cls(np.zeros(-(-rows // 64) * 8, np.uint8))

    def add(self, row: int, keep: np.ndarray) -> None:
        """Flags those of the rows from `row` on that `keep` marks. Each row is added only once."""
        byte, bit = divmod(row - self.first_row, 8)
        packed = np.packbits(np.concatenate([np.zeros(bit, bool), keep]), bitorder="little")
        self.bits[byte : byte + len(packed)] |= packed
        self.count += int(np.count_nonzero(keep))

    def add_all(self, rows: range) -> None:
        for row in rows[::_PIECE_ROWS]:
            self.add(row, np.ones(min(_PIECE_ROWS, rows.stop - row), bool))

    def __len__(self) -> int:
        return self.count

    def pieces(self) -> Iterator[np.ndarray]:
        """The rows' numbers, in order, a part at a time."""
        for start in range(0, len(self.bits), _PIECE_ROWS // 8):
            bits = self.bits[start : start + _PIECE_ROWS // 8]
            if bits.any():
                flags = np.unpackbits(bits, bitorder="little").view(bool)
                yield np.flatnonzero(flags) + (self.first_row + 8 * start)

    def contains(self, rows: np.ndarray) -> np.ndarray:
        """Only for rows that the bits span."""
        places = rows - self.first_row
        return (self.bits[places >> 3] >> (places & 7) & 1).astype(bool)

    def span(self, start: int, stop: int) -> range:
        """From the row of the `start`-th flag to that of the last before the `stop`-th."""
        first = before = 0
        for numbers in self.pieces():
            if before <= start < before + len(numbers):
                first = int(numbers[start - before])
            if stop <= before + len(numbers):
                return range(first, int(numbers[stop - 1 - before]) + 1)
            before += len(numbers)
        return range(0)

    def __getitem__(self, places: slice) -> "RowFlags":
        """It spans no more than it must, in whole 64-bit words."""
        start, stop, _ = places.indices(self.count)
        if start >= stop:
            return RowFlags.none_of(0)
        rows = self.span(start, stop)
        low, high = rows.start - self.first_row, rows.stop - self.first_row
        part = RowFlags.none_of(high - low // 8 * 8)
        own = self.bits[low // 8 : -(-high // 8)]
        part.bits[: len(own)] = own
        part.bits[0] &= 0xFF << low % 8 & 0xFF
        part.bits[len(own) - 1] &= 0xFF >> -high % 8
        return RowFlags(part.bits, rows.start - low % 8, stop - start)
