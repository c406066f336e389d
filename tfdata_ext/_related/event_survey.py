"""The events of another table that `adapt` reads for a History."""

import dataclasses
import functools
from typing import Any

import numpy as np

from tfdata_ext._columns.leaves import Leaf, Output
from tfdata_ext._columns.planner import Planner
from tfdata_ext._columns.survey import Summary, Survey
from tfdata_ext._tables.relations import Relation
from tfdata_ext._tables.row_flags import RowFlags
from tfdata_ext._tables.rows import Rows
from tfdata_ext._tables.scan import scan
from tfdata_ext._tables.table import OpenTable

_BATCH_ROWS = 256 << 10


def _times(table: OpenTable, time: Leaf | None, rows: Rows) -> Any:
    """Batches of times, and whether each is there."""
    assert time is not None
    outputs = Output((time,)), Output((time.null_marks(),))
    batches = scan(table, outputs, rows, _BATCH_ROWS)
    return ((times.numpy(), ~is_null.numpy()) for times, is_null in batches)


def _earlier_events(relation: Relation, table: OpenTable, rows: Rows) -> Rows:
    """Those that pass the filter, and come before the latest of these rows."""
    side, clock = relation.side, relation.clock
    assert clock is not None
    batches = _times(table, relation.own_probe.time, rows)
    latests = [times[is_there].max().item() for times, is_there in batches if is_there.any()]
    if not latests:
        return Rows(range(0))
    end = max(latests) if clock.is_real else -(-max(latests) * clock.row_tick // clock.event_tick)
    keep, row = RowFlags.none_of(side.table.rows), 0
    for times, is_there in _times(
        side.table, relation.side_probe.time, Rows(range(side.table.rows))
    ):
        keep.add(row, is_there & (times < end))
        row += len(times)
    return side.rows.where(keep)


def _chosen(relations: list[Relation], table: OpenTable, rows: Rows) -> tuple[OpenTable, Rows]:
    """The events that count for any of these relations, which have one table."""
    first, *others = (_earlier_events(own, table, rows) for own in relations)
    if others:
        first = Rows(
            functools.reduce(
                np.union1d, (np.asarray(own.numbers, np.int64) for own in [first, *others])
            )
        )
    return relations[0].side.table, first


@dataclasses.dataclass(frozen=True)
class _EventSurvey(Survey):
    """All histories of a table share its vocabularies, so they count an event once between them."""

    counting: Survey | None = None

    def feed(self, output: Output, summary: Summary) -> None:
        leaf = output.leaves[0]
        if self.counting is None or not (leaf.tallies or leaf.marks_nulls or leaf.coding):
            return super().feed(output, summary)
        counting = dataclasses.replace(self.counting, scope=self.scope[1:], wrap=self.wrap)
        return counting.feed(output, summary)


def survey_of_events(survey: Survey, relation: Relation, planner: Planner) -> Survey:
    def pass_over(key: Any) -> Survey:
        def begin() -> tuple[list[Relation], Survey]:
            relations: list[Relation] = []
            return relations, survey.in_pass(functools.partial(_chosen, relations))

        relations, own = survey.summary((_EventSurvey, key), begin)
        relations += [relation] * (relation not in relations)
        return own

    side = relation.side
    events = side, relation.own_probe.time, relation.side_probe.time
    own = dataclasses.replace(pass_over(events), planner=planner, table=side.name, scope=(events,))
    return _EventSurvey(**vars(own), counting=pass_over(side.name))
