"""adapt: fills in a Category's values and a Scale's statistics from the data."""

import copy
import dataclasses
import functools
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import tensorflow as tf

from tfdata_ext._base import interruptible
from tfdata_ext._base.errors import warn
from tfdata_ext._columns.category_values import kind_of_column
from tfdata_ext._columns.leaves import Leaf, Output, Scaling
from tfdata_ext._columns.planner import Planner
from tfdata_ext._columns.selectors import Category, Scale
from tfdata_ext._columns.structure import map_selectors
from tfdata_ext._huggingface.dataset import open_dataset
from tfdata_ext._huggingface.split_names import by_convention
from tfdata_ext._preprocessing.progress import status_line
from tfdata_ext._preprocessing.statistics import Moments, ValueCounts
from tfdata_ext._tables.rows import Rows, filtered_rows
from tfdata_ext._tables.scan import scan
from tfdata_ext._tables.subsets import subset_of
from tfdata_ext._tables.table import OpenTable, open_table

# A batch holds about this many rows of all columns together, and a list counts for many.
_BATCH_CELLS = 4 << 20
_LIST_CELLS = 256
_MAX_BATCH_ROWS = 256 << 10
_MAX_THREADS = 8


def _lack_of(selector: Any) -> tuple[Any, ...] | None:
    """What has to be read for a selector. Selectors that lack the same share the work."""
    if isinstance(selector, Category) and selector._values is None:
        return Category, selector.name
    is_fixed_scale = isinstance(selector, Scale) and not selector.per_window
    if is_fixed_scale and None in (selector.center, selector.scale):
        return Scale, selector.name, selector.log
    return None


class _SummaryPlanner(Planner):
    def plan_summary(self, selector: Category | Scale) -> tuple[Leaf, ValueCounts | Moments]:
        """The leaf to read, and what takes its batches."""
        name = selector.name
        if isinstance(selector, Scale):
            leaf, nan = self._unscaled_leaf(selector, None), np.float64("nan").tobytes()
            scaling = Scaling(0.0, 1.0, selector.log)
            return dataclasses.replace(leaf, fill=nan, scaling=scaling), Moments(name)
        path, scalar, levels = self._values_of(selector)
        counts = ValueCounts(name, kind_of_column(name, scalar.arrow) or "string")
        return Leaf(name, path, tf.string, levels, tallies=True), counts


def _open(source: Any, config: Any, split: Any) -> OpenTable:
    is_live = any(kind.__module__.startswith("datasets.") for kind in type(source).__mro__)
    if is_live or config is not None or split is not None:
        return open_dataset(source, config, split)[0]
    table = open_table(source)
    names = [part.location.names for part in table.parts if part.location]
    columns = zip(*names, strict=False)
    shared = next((i for i, own in enumerate(columns) if len(set(own)) > 1), -1)
    if len(splits := by_convention(["/".join(own[shared:]) for own in names])) > 1:
        warn(f"adapt reads the splits {list(splits)} together. To learn from one, pass split=.")
    return table


def _run_all(pool: ThreadPoolExecutor, calls: Iterable[Callable[[], None]]) -> None:
    futures = [pool.submit(call) for call in calls]
    interruptible.call(lambda: [future.result() for future in futures])


def _summarize(
    table: OpenTable,
    rows: Rows,
    plans: list[tuple[Leaf, ValueCounts | Moments]],
    show: Callable[[str], None],
) -> None:
    cells = sum(_LIST_CELLS if leaf.levels else 1 for leaf, _ in plans)
    batch_size = min(max(_BATCH_CELLS // cells, 1), _MAX_BATCH_ROWS)
    outputs = tuple(Output((leaf,)) for leaf, _ in plans)
    pool = ThreadPoolExecutor(min(len(os.sched_getaffinity(0)), _MAX_THREADS))
    try:
        show(f"adapt: 0% of {len(rows):,} rows")
        for number, batch in enumerate(scan(table, outputs, rows, batch_size), start=1):
            pairs = zip(plans, batch, strict=True)
            _run_all(pool, (functools.partial(summary.add, own) for (_, summary), own in pairs))
            show(f"adapt: {min(number * batch_size / len(rows), 1):.0%} of {len(rows):,} rows")
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _completed(selector: Any, summary: ValueCounts | Moments | None) -> Any:
    if isinstance(summary, ValueCounts):
        values = interruptible.call(lambda: summary.ranked(selector.min_count, selector.max_size))
        return Category(**{**selector._arguments(), "values": values})
    if isinstance(summary, Moments):
        mean, deviation = summary.center_and_scale()
        center = mean if selector.center is None else selector.center
        return dataclasses.replace(selector, center=center, scale=selector.scale or deviation)
    return copy.copy(selector)


@tf.autograph.experimental.do_not_convert
def adapt(
    columns: Any,
    source: Any,
    *,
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
        filter: As for `ArrowDataset`.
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
    lacking: dict[Any, Any] = {}

    def note(selector: Any) -> Any:
        if lack := _lack_of(selector):
            lacking[lack] = selector
        return selector

    columns = map_selectors(note, columns)
    table = _open(source, config, split)
    planner = _SummaryPlanner(table.schema)
    plans = {lack: planner.plan_summary(selector) for lack, selector in lacking.items()}
    summaries = {lack: summary for lack, (_, summary) in plans.items()}
    with status_line() as show:
        if plans:
            show("adapt: choosing rows")
            rows = subset_of(table, filtered_rows(table, filter), subset, subset_by)
            if not rows:
                raise ValueError(
                    f"There is no row to adapt to: the source has {len(table.order)}, with "
                    f"filter={filter} and subset={subset}. Choose at least one."
                )
            _summarize(table, rows, list(plans.values()), show)
            show("adapt: ranking values")
        return map_selectors(lambda own: _completed(own, summaries.get(_lack_of(own))), columns)
