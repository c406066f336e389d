"""Waits for many of a store's slow answers at once."""

import collections
import concurrent.futures
import itertools
import queue
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_THREADS = 48
_SECONDS_PER_REPORT = 0.2


def side_by_side(
    function: Callable[[_Item], _Result],
    items: Iterable[_Item],
    threads: int = _THREADS,
    ahead: int = 1024,
) -> Iterator[_Result]:
    """As `map`, with at most `ahead` results waiting. `function` should not `warn`.

    Neither an error, nor Ctrl-C, nor the process's exit waits for the calls that are under way,
    as it would with a ThreadPoolExecutor.
    """
    calls: queue.SimpleQueue = queue.SimpleQueue()
    pending: collections.deque[concurrent.futures.Future[_Result]] = collections.deque()
    items, started = iter(items), 0

    def work() -> None:
        for future, item in iter(calls.get, None):
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(function(item))
                except BaseException as error:
                    future.set_exception(error)

    try:
        while True:
            for item in itertools.islice(items, ahead - len(pending)):
                pending.append(concurrent.futures.Future())
                calls.put((pending[-1], item))
                if started < threads:
                    threading.Thread(target=work, name="tfdata_ext store", daemon=True).start()
                    started += 1
            if not pending:
                return
            # With no timeout, a signal that another thread receives would not end the wait.
            while not pending[0].done():
                concurrent.futures.wait([pending[0]], _SECONDS_PER_REPORT)
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()
        for _ in range(started):
            calls.put(None)


def with_progress(
    action: str, function: Callable[[_Item], _Result], files: Sequence[_Item]
) -> list[_Result]:
    """`side_by_side`, which on a terminal shows a line such as "Opening 12 of 1,000 files"."""
    results, line = [], ""
    is_terminal = sys.stderr is not None and sys.stderr.isatty()
    next_report = time.monotonic() + _SECONDS_PER_REPORT
    try:
        for result in side_by_side(function, files):
            results.append(result)
            if is_terminal and time.monotonic() >= next_report and len(files) > 1:
                line = f"{action} {len(results):,} of {len(files):,} files"
                print("\r" + line, end="", file=sys.stderr, flush=True)
                next_report = time.monotonic() + _SECONDS_PER_REPORT
    finally:
        if line:
            print("\r" + " " * len(line) + "\r", end="", file=sys.stderr, flush=True)
    return results
