"""Splits outputs into what each table gives, and the plan of RelatedTables that joins them."""

import dataclasses
import math
import os
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tfdata_ext._base import interruptible, message, tf_private
from tfdata_ext._base.eager import can_capture, eagerly
from tfdata_ext._base.errors import fault_of
from tfdata_ext._base.native import ops
from tfdata_ext._base.progress import status_line
from tfdata_ext._base.signature import signature
from tfdata_ext._columns.leaves import Leaf, Output, all_leaves
from tfdata_ext._tables.grouping import MAX_GROUPED_ROWS
from tfdata_ext._tables.relations import (
    EventAge,
    Matched,
    Probe,
    RelatedLeaf,
    Relation,
    padding_of,
)

Route = tuple[Relation, ...]
# As Piece::Kind in the kernels.
_COLUMN = 0
_KINDS: dict[type, int] = {Matched: 1, EventAge: 2}
# What a row takes while its table is sorted, and afterwards.
_SORTING_BYTES, _INDEX_BYTES = 24, 12


def has_relations(outputs: list[Output]) -> bool:
    return any(isinstance(leaf, RelatedLeaf) for output in outputs for leaf in output.leaves)


class _Columns:
    """The outputs of one table, each once."""

    def __init__(self) -> None:
        self.outputs: list[Output] = []
        # Those that are needed only while a side table is loaded.
        self.transient: set[int] = set()
        self._firsts: dict[Output | Probe, int] = {}

    def place_of(self, wanted: Output | Probe, is_transient: bool = False) -> int:
        """The number of the output, or of a probe's first."""
        if wanted not in self._firsts:
            self._firsts[wanted] = first = len(self.outputs)
            self.outputs += wanted.outputs() if isinstance(wanted, Probe) else [wanted]
            self.transient.update(range(first, len(self.outputs)) if is_transient else ())
        return self._firsts[wanted]


def _row_shape(output: Output) -> list[int] | None:
    """None unless a row is a fixed count of numbers."""
    spec = output.spec([None])
    is_fixed = isinstance(spec, tf.TensorSpec) and spec.shape[1:].is_fully_defined()
    return spec.shape.as_list()[1:] if is_fixed and spec.dtype != tf.string else None


class _Side(_Columns):
    """A side table by one key and time. Relations that agree in those share it."""

    def __init__(self, relation: Relation) -> None:
        super().__init__()
        self.source, self._probe, self._reader = relation.side, relation.side_probe, relation.reader

    def _check_size(self) -> None:
        rows = len(self.source.rows)
        widths = (
            math.prod(shape) * output.leaves[0].dtype.size
            for number, output in enumerate(self.outputs)
            if number not in self.transient and (shape := _row_shape(output)) is not None
        )
        needed = rows * max(_SORTING_BYTES, _INDEX_BYTES + sum(widths))
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        if rows > MAX_GROUPED_ROWS or needed > memory:
            raise ValueError(
                f"{self._reader} would hold {rows:,} rows of {self.source} in "
                f"{needed / 2**30:,.0f} GiB. The limits are {MAX_GROUPED_ROWS:,} rows and this "
                f"machine's {memory / 2**30:,.0f} GiB. Select fewer of its columns or rows."
            )

    def open(self, is_unlimited: bool) -> None:
        """Once all its outputs are known."""
        self._check_size()
        parts = {"keys": self._probe.outputs(), "values": self.outputs}
        self._items = {
            name: self.source.items(own, is_unlimited) for name, own in parts.items() if own
        }
        leaves = all_leaves([*parts["keys"], *self.outputs])
        self.digest = self.source.digest(leaf.path for leaf in leaves if leaf.path)

    def signature_parts(self) -> list[Any]:
        return [self.digest, [items.signature_parts(True) for items in self._items.values()]]

    def message(self) -> dict[str, Any]:
        """What SideTable in the kernels reads."""
        columns = [
            {"is_transient": True, "padding": b""}
            if number in self.transient
            else {"row_shape": _row_shape(own), "padding": b"".join(map(padding_of, own.leaves))}
            for number, own in enumerate(self.outputs)
        ]
        tables = {
            name: {"state": items.state.tensor(), "table": items.message(is_batched=True)}
            for name, items in self._items.items()
        }
        probes = self._probe.message(0)
        return {"name": str(self.source), "probes": probes, "columns": columns or None, **tables}


class Join:
    """The side tables that these outputs need.

    Attributes:
        own_outputs: What the table that is read has to give.
        identity: Of the side tables' data.
    """

    def __init__(self, outputs: list[Output], loads_whole_table: bool) -> None:
        self._own, self._loads_whole_table = _Columns(), loads_whole_table
        self._sides: dict[Any, _Side] = {}
        self._relations: dict[Route, dict[str, Any]] = {}
        self._results = list(map(self._result, outputs))
        self.own_outputs = self._own.outputs
        self.sources = list(dict.fromkeys(side.source for side in self._sides.values()))
        with eagerly():
            for side in self._sides.values():
                side.open(loads_whole_table)
            self._tensor = self._make()
        self.identity = signature([side.digest for side in self._sides.values()])

    def _columns_at(self, route: Route) -> _Columns:
        return self._side_of(route[-1]) if route else self._own

    def _side_of(self, relation: Relation) -> _Side:
        return self._sides.setdefault((relation.side, relation.side_probe), _Side(relation))

    def _number_of(self, route: Route) -> int | None:
        """A relation comes after those that lead to it."""
        if not route:
            return None
        if route not in self._relations:
            relation, parent = route[-1], self._number_of(route[:-1])
            is_resolved = parent is not None and not relation.sizes
            first = self._columns_at(route[:-1]).place_of(relation.own_probe, is_resolved)
            side = self._side_of(relation)
            self._relations[route] = {
                "side": list(self._sides.values()).index(side),
                "parent": parent,
                "probes": relation.own_probe.message(first),
                "is_resolved": is_resolved,
                "size": relation.size,
                "clock": relation.clock and dataclasses.asdict(relation.clock),
            }
        return list(self._relations).index(route)

    def _result(self, output: Output) -> dict[str, Any]:
        """A piece for the leaves of each table, and one for each that the join works out."""
        pieces: list[dict[str, Any]] = []
        by_route: dict[Route, dict[int, Leaf]] = {}
        for place, leaf in enumerate(output.leaves):
            route, own = (
                (leaf.route, leaf.on_side()) if isinstance(leaf, RelatedLeaf) else ((), leaf)
            )
            if kind := _KINDS.get(type(leaf.derivation)):
                pieces.append({"kind": kind, "relation": self._number_of(route), "places": [place]})
            else:
                by_route.setdefault(route, {})[place] = own
        for route, leaves in by_route.items():
            number = self._number_of(route)
            own_output = Output(tuple(leaves.values()), output.is_stack)
            column = self._columns_at(route).place_of(own_output)
            pieces.append(
                {"kind": _COLUMN, "relation": number, "column": column, "places": [*leaves]}
            )
        if not output.is_stack or (len(pieces) == 1 and by_route):
            del pieces[0]["places"]
        spec = output.spec([None])
        return {
            "dtype": spec.dtype.as_datatype_enum,
            "ragged_rank": getattr(spec, "ragged_rank", 0),
            "is_tally": output.leaves[0].tallies,
            "pieces": pieces,
        }

    def _joining(self) -> dict[str, Any]:
        return {"relations": list(self._relations.values()), "results": self._results}

    def _make(self) -> tf.Tensor:
        sides = [side.message() for side in self._sides.values()]
        fields = {"sides": sides, "loads_whole_table": self._loads_whole_table, **self._joining()}
        return ops.ext_related_tables(*message.encode(fields))

    def load(self) -> None:
        """Now, so that a fault shows when the dataset is made, and not in its first batch."""
        names = " and ".join(dict.fromkeys(map(str, self.sources)))

        def show_progress(show: Callable[[str], None]) -> None:
            with eagerly():
                show(f"loading {names}: {float(ops.ext_related_tables_progress(self._tensor)):.0%}")

        try:
            with status_line() as show:
                interruptible.run_op(
                    "Ext>LoadRelatedTables", [self._tensor], 0, waiting=lambda: show_progress(show)
                )
        except tf.errors.InvalidArgumentError as error:
            raise ValueError(fault_of(error).message) from None

    def signature_parts(self) -> list[Any]:
        return [self._joining(), [side.signature_parts() for side in self._sides.values()]]

    def tensor(self) -> tf.Tensor:
        """As the graph being built can hold it. One that leaves this process loads them anew."""
        if tf.executing_eagerly() or (can_capture() and not tf_private.in_save_context()):
            return self._tensor
        return self._make()
