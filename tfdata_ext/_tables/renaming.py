"""The step between a file's schema and its table's: which stored field is which column."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import NamedTuple

import pyarrow as pa

from tfdata_ext._columns.arrow_types import is_list
from tfdata_ext._columns.schema import ColumnPath

FIELD_ID = b"PARQUET:field_id"
_LISTS = {
    pa.ListType: pa.list_,
    pa.LargeListType: pa.large_list,
    pa.ListViewType: pa.list_view,
    pa.LargeListViewType: pa.large_list_view,
}


class FieldKey(NamedTuple):
    """How a declared field is known in files: by its id where they have ids, else by a name."""

    id: bytes | None
    names: Sequence[str]
    ignores_case: bool = False


def field_id(field: pa.Field) -> bytes | None:
    return (field.metadata or {}).get(FIELD_ID)


def members(arrow: pa.DataType) -> list[pa.Field]:
    """Of the struct or the map's entry within any lists, as a path names them."""
    if isinstance(arrow, pa.MapType):
        return [arrow.key_field.with_name("key"), arrow.item_field.with_name("value")]
    if is_list(arrow):
        return members(arrow.value_type)
    return list(arrow) if isinstance(arrow, pa.StructType) else []


def _with_members(arrow: pa.DataType, fields: list[pa.Field]) -> pa.DataType:
    if isinstance(arrow, pa.MapType):
        return pa.map_(*fields)
    if not is_list(arrow):
        return pa.struct(fields)
    item = arrow.value_field.with_type(_with_members(arrow.value_type, fields))
    if isinstance(arrow, pa.FixedSizeListType):
        return pa.list_(item, arrow.list_size)
    return _LISTS[type(arrow)](item)


def _holds_entries(arrow: pa.DataType) -> bool:
    is_map = isinstance(arrow, pa.MapType)
    return is_map or (is_list(arrow) and _holds_entries(arrow.value_type))


def _finder(stored: list[pa.Field]) -> Callable[[FieldKey], pa.Field | None]:
    by_id = {field_id(field): field for field in stored if field_id(field)}
    by_name = {field.name: field for field in stored}
    by_lower_name = {field.name.lower(): field for field in stored}

    def find(key: FieldKey) -> pa.Field | None:
        if key.id in by_id:
            return by_id[key.id]
        named = [by_name.get(name) for name in key.names]
        if key.ignores_case:
            named += [by_lower_name.get(name.lower()) for name in key.names]
        # With another id it is another column, such as one that was dropped.
        return next((own for own in named if own and not (key.id and field_id(own))), None)

    return find


@dataclasses.dataclass(frozen=True, eq=False)
class Renaming:
    """For each declared field of a schema or a struct, its name in the file and its members'.

    A field that the file lacks has None.
    """

    fields: dict[str, tuple[str, "Renaming"] | None]

    @classmethod
    def between(
        cls,
        declared: list[pa.Field],
        stored: list[pa.Field],
        key_of: Callable[[pa.Field], FieldKey],
        are_entries: bool = False,
    ) -> "Renaming":
        find = _finder(stored)
        fields: dict[str, tuple[str, Renaming] | None] = {}
        for field in declared:
            fields[field.name] = None
            if own := find(FieldKey(None, [field.name]) if are_entries else key_of(field)):
                inner = members(field.type), members(own.type), key_of, _holds_entries(own.type)
                fields[field.name] = own.name, cls.between(*inner)
        return cls(fields)

    def stored_path(self, path: ColumnPath) -> ColumnPath:
        """It ends early where the file lacks the rest."""
        if not path or not (found := self.fields.get(path[0])):
            return ()
        return (found[0], *found[1].stored_path(path[1:]))

    def renamed(self, stored: list[pa.Field]) -> list[pa.Field]:
        """The same layout under the table's names. What it has dropped gets no name of theirs."""
        declared = {found[0]: (name, found[1]) for name, found in self.fields.items() if found}
        fields: list[pa.Field] = []
        for field in stored:
            if field.name in declared:
                name, inner = declared[field.name]
                field, old = field.with_name(name), members(field.type)
                if (new := inner.renamed(old)) != old:
                    field = field.with_type(_with_members(field.type, new))
            elif field.name in self.fields:
                field = field.with_name(f"__dropped_{len(fields)}__")
            fields.append(field)
        return fields
