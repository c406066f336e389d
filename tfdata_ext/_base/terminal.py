"""Lays out text from users' files for a terminal."""

import unicodedata
from collections.abc import Iterator

_CELL_CHARACTERS = 60


def escaped(text: str) -> str:
    """Text that cannot move the cursor or start a line, whatever a file holds."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def cut(text: str, length: int = _CELL_CHARACTERS) -> str:
    text = escaped(text[: length + 1])
    return text if len(text) <= length else text[: length - 3] + "..."


def _width(text: str) -> int:
    shown = (letter for letter in text if not unicodedata.combining(letter))
    return sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in shown)


def aligned(rows: list[list[str]]) -> Iterator[str]:
    """The lines of a table. A cell that is too long moves only the rest of its own row."""
    widths = [
        max((_width(cell) for cell in column if len(cell) <= _CELL_CHARACTERS), default=0)
        for column in zip(*rows, strict=True)
    ]
    for row in rows:
        cells = (
            cell + " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)
        )
        yield "  " + "  ".join(cells).rstrip()
