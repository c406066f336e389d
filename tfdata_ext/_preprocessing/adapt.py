"""adapt: reads what selectors lack, such as a Category's values and a Scale's statistics."""

import functools
import os
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import tensorflow as tf

from tfdata_ext._base import interruptible
from tfdata_ext._base.errors import warn
from tfdata_ext._base.progress import status_line
from tfdata_ext._columns.leaves import Output
from tfdata_ext._columns.planner import Planner
from tfdata_ext._columns.structure import copied
from tfdata_ext._columns.survey import Summary, Survey
from tfdata_ext._huggingface.dataset import open_dataset
from tfdata_ext._huggingface.split_names import by_convention
from tfdata_ext._huggingface.splits import check_split
from tfdata_ext._tables.live_datasets import is_live
from tfdata_ext._tables.named_tables import Tables
from tfdata_ext._tables.row_widths import widest_row_bytes
from tfdata_ext._tables.rows import Rows, filtered_rows
from tfdata_ext._tables.scan import scan
from tfdata_ext._tables.subsets import subset_of
from tfdata_ext._tables.table import OpenTable, open_table

# A batch holds about this many rows of all columns together, and a list counts for many.
_BATCH_CELLS = 4 << 20
_LIST_CELLS = 256
_MAX_BATCH_ROWS = 256 << 10
_BATCH_TEXT_BYTES = 16 << 20
_MAX_THREADS = 8


def _open(source: Any, condition: Any, config: Any, split: Any) -> OpenTable:
    if is_live(source) or config is not None or split is not None:
        return open_dataset(source, config, split)[0]
    table = open_table(source, condition)
    if table.versions:  # Its folders are partitions, which `filter` chooses from.
        return table
    names = [part.location.names for part in table.parts if part.location]
    columns = zip(*names, strict=False)
    shared = next((i for i, own in enumerate(columns) if len(set(own)) > 1), -1)
    if len(splits := by_convention(["/".join(own[shared:]) for own in names])) > 1:
        if not isinstance(source, list | tuple) or len(source) == 1:  # A list is meant.
            check_split(None, splits)
        warn(f"adapt reads the splits {list(splits)} together. To learn from one, pass split=.")
    return table


def _run_all(pool: ThreadPoolExecutor, calls: Iterable[Callable[[], None]]) -> None:
    futures = [pool.submit(call) for call in calls]
    interruptible.call(lambda: [future.result() for future in futures])


def _add_all(summary: Summary, batches: list[Any]) -> None:
    for batch in batches:
        summary.add(batch)


def _summarize(
    table: OpenTable, rows: Rows, feeds: list[tuple[Output, Summary]], show: Callable[[str], None]
) -> None:
    firsts = (output.leaves[0] for output, _ in feeds)
    cells = sum(_LIST_CELLS if leaf.levels or leaf.outer_sizes else 1 for leaf in firsts)
    counted = {
        path[0]
        for output, _ in feeds
        if output.leaves[0].tallies
        for path in output.leaves[0].own_paths
    }
    by_text = int(_BATCH_TEXT_BYTES / max(widest_row_bytes(table, counted), 1))
    batch_size = max(min(_BATCH_CELLS // cells, by_text, _MAX_BATCH_ROWS), 1)
    summaries = list({id(summary): summary for _, summary in feeds}.values())
    outputs = tuple(tuple(output for output, own in feeds if own is one) for one in summaries)
    pool = ThreadPoolExecutor(min(len(os.sched_getaffinity(0)), _MAX_THREADS))
    try:
        show(f"adapt: 0% of {len(rows):,} rows")
        for number, batch in enumerate(scan(table, outputs, rows, batch_size), start=1):
            pairs = zip(summaries, batch, strict=True)
            _run_all(pool, (functools.partial(_add_all, *pair) for pair in pairs))
            show(f"adapt: {min(number * batch_size / len(rows), 1):.0%} of {len(rows):,} rows")
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


@tf.autograph.experimental.do_not_convert
def adapt(
    columns: Any,
    source: Any,
    *,
    tables: Mapping[str, Any] | None = None,
    filter: Any = None,
    subset: tuple[float, float] | None = None,
    subset_by: str | list[str] | None = None,
    split: str | None = None,
    config: str | None = None,
) -> Any:
    """Reads the chosen rows once, and returns a copy of `columns` with what they lacked.

    A `Category` gets its values, by falling count and then by value. A `Scale` gets the mean and
    the population standard deviation of the finite values. What a selector already has stays.

    Args:
        columns: Any structure of selectors, such as `(inputs, labels)`.
        source: As for `ArrowDataset`, or as for `from_huggingface`.
        tables: As for `ArrowDataset`.
        filter: Likewise.
        subset: Likewise. Pass that of the training set.
        subset_by: Likewise.
        split: As for `from_huggingface`. Without it, a folder is read as `ArrowDataset` reads it.
        config: Likewise.

    Example:
        >>> table = pa.table({"city": ["Oslo", "Lima", "Oslo"], "age": [20, None, 40]})
        >>> city, age = tfe.adapt((tfe.Category("city"), tfe.Scale("age")), table)
        >>> city.values, age.center, age.scale
        (['Oslo', 'Lima'], 30.0, 10.0)
    """
    columns = copied(columns)
    table = _open(source, filter, config, split)
    survey = Survey(Planner(table.schema, tables=Tables(tables, table)))
    survey.note(columns)
    with status_line() as show:
        if passes := [own for own in survey.passes if own.feeds]:
            show("adapt: choosing rows")
            rows = subset_of(table, filtered_rows(table, filter), subset, subset_by)
            if not rows:
                raise ValueError(
                    f"There is no row to adapt to: the source has {len(table.order)}, with "
                    f"filter={filter} and subset={subset}. Choose at least one."
                )
            for own in passes:
                _summarize(*own.choose(table, rows), list(own.feeds.values()), show)
            show("adapt: ranking values")
        return survey.adapted(columns)
