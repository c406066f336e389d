"""A line on the terminal that says how far a long call is."""

import contextlib
import sys
from collections.abc import Callable, Iterator


@contextlib.contextmanager
def status_line() -> Iterator[Callable[[str], None]]:
    """Gives a function that replaces the line's text. Logs and pipes get nothing."""
    is_shown = sys.stderr is not None and sys.stderr.isatty()
    shown = ""

    def show(text: str) -> None:
        nonlocal shown
        if is_shown and text != shown:
            print(f"\r{text:{len(shown)}}\r", end="", file=sys.stderr, flush=True)
            shown = text

    try:
        yield show
    finally:
        show("")
