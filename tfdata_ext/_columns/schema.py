"""The columns of all files together, matched by name."""

import dataclasses
import difflib
from collections.abc import Callable, Iterator, Set

import pyarrow as pa

from tfdata_ext._base.errors import reporting_damage
from tfdata_ext._columns import arrow_types
from tfdata_ext._columns.pandas_zones import pandas_zones

ColumnPath = tuple[str, ...]


@dataclasses.dataclass
class Variant:
    """The parts that have one schema, by their index in the table.

    Where a table's log declares that schema, `stored` is what the files themselves have.
    """

    path: str
    schema: pa.Schema
    parts: list[int]
    stored: "Variant | None" = None

    def __post_init__(self) -> None:
        with reporting_damage(self.path):
            self.columns = arrow_types.members_of(list(self.schema))

    def type_at(self, path: ColumnPath) -> arrow_types.Logical | None:
        return arrow_types.member_type(arrow_types.StructOf(self.columns), path)

    def has_lists_above(self, path: ColumnPath) -> bool:
        above = (self.type_at(path[:length]) for length in range(1, len(path)))
        return any(isinstance(logical, arrow_types.ListOf) for logical in above)

    def describe(self, name: str) -> str:
        return str(self.schema.field(self.schema.get_all_field_indices(name)[0]).type)


def _find_path(members: dict[str, arrow_types.Logical], name: str) -> ColumnPath | None:
    """Splits "a.b" where names allow. A whole name wins."""
    if name in members:
        return (name,)
    for dot in (i for i in reversed(range(len(name))) if name[i] == "."):
        inner = arrow_types.innermost(members.get(name[:dot], arrow_types.NULL))
        if isinstance(inner, arrow_types.StructOf) and (
            rest := _find_path(inner.members, name[dot + 1 :])
        ):
            return (name[:dot], *rest)
    return None


def _dotted_names(members: dict[str, arrow_types.Logical]) -> Iterator[str]:
    for name, member in members.items():
        yield name
        if isinstance(inner := arrow_types.innermost(member), arrow_types.StructOf):
            yield from (f"{name}.{rest}" for rest in _dotted_names(inner.members))


def _restore_zones(variants: list[Variant]) -> None:
    """In `columns` alone: a filter sees `schema`, as pyarrow does. The first file's zone counts."""
    zones: dict[tuple[str, str | None], str] = {}
    for variant in variants:
        zones = pandas_zones(variant.schema) | zones
    for (name, stored_zone), zone in zones.items():
        for variant in variants:
            arrow = getattr(variant.columns.get(name), "arrow", None)
            if isinstance(arrow, pa.TimestampType) and arrow.tz == stored_zone:
                variant.columns[name] = arrow_types.Scalar(pa.timestamp(arrow.unit, zone))


class Schema:
    """All that planning needs to know of a table.

    Attributes:
        default_names: The columns that `columns=None` stands for.
        partitions: The columns that are names of folders, and so text that can be parsed.
        first_value: Gives a column's first value that is not null, if one is near, as an array.
    """

    def __init__(self, variants: list[Variant], hidden: Set[str], partitions: Set[str]) -> None:
        _restore_zones(variants)
        self.partitions = partitions
        self.first_value: Callable[[ColumnPath], pa.Array] = lambda path: pa.nulls(0)
        self.variants = variants
        self.names = list(dict.fromkeys(name for v in variants for name in v.columns))
        self.default_names = [name for name in self.names if name not in hidden]

    def find(self, name: str) -> ColumnPath:
        """The column, or struct member, that a user's name stands for."""
        if any(name in variant.columns for variant in self.variants):
            return (name,)
        for variant in self.variants:
            if path := _find_path(variant.columns, name):
                return path
        known = {n: None for variant in self.variants for n in _dotted_names(variant.columns)}
        by_case = [other for other in known if other.lower() == name.lower()]
        nearest = by_case or difflib.get_close_matches(name, known, n=5, cutoff=0)
        raise ValueError(
            f'{self.variants[0].path} has no column "{name}". The nearest names are {nearest}.'
        )

    def type_at(self, path: ColumnPath, may_be_absent: bool = False) -> arrow_types.Logical:
        """The type that holds this column's values from every file.

        With `may_be_absent`, a file that lacks the column, or a member of it, has nulls there.
        """
        label = ".".join(path)
        seen: list[tuple[Variant, arrow_types.Logical]] = []
        unified: arrow_types.Logical = arrow_types.NULL
        for variant in self.variants:
            own = variant.type_at(path)
            if own is None and may_be_absent and not variant.has_lists_above(path):
                continue
            if own is None:
                other = next(v for v in self.variants if v.type_at(path))
                # No fill stands in for a member within a list.
                advice = "Select" if variant.has_lists_above(path) else "Give it a fill, select"
                raise ValueError(
                    f'Column "{label}" is in {other.path} but not in {variant.path}. {advice} '
                    "only columns that all files have, or read the files apart."
                )
            wider = arrow_types.unify(unified, own, may_be_absent)
            if wider is None:
                other = next((v for v, t in seen if not arrow_types.unify(t, own)), seen[0][0])
                raise ValueError(
                    f'Column "{label}" is {other.describe(path[0])} in {other.path} but '
                    f"{variant.describe(path[0])} in {variant.path}. Store it as one type, or "
                    "leave it out of the selected columns."
                )
            unified = wider
            seen.append((variant, own))
        return unified


def check_readable(label: str, logical: arrow_types.Logical) -> None:
    if isinstance(inner := arrow_types.innermost(logical), arrow_types.Unreadable):
        raise ValueError(f'Column "{label}" {inner.reason}. Select the columns that you need.')
