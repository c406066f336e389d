"""What the tables that list their own files have in common."""

import abc
import dataclasses
import decimal
import re
from collections.abc import Mapping
from types import ModuleType
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfdata_ext._storage.location import Location
from tfdata_ext._tables.expressions import applied
from tfdata_ext._tables.formats import open_parts
from tfdata_ext._tables.parts import Derived, Part, TableVersion
from tfdata_ext._tables.reading_ahead import read_parts
from tfdata_ext._tables.renaming import FieldKey, Renaming


@dataclasses.dataclass(frozen=True)
class Constant(Derived):
    """One value of any declared type. The kernel has it as a plain number or as bytes."""

    scalar: pa.Scalar | None = None

    @classmethod
    def of(cls, scalar: pa.Scalar, is_partition: bool) -> "Constant":
        is_wrapped = isinstance(scalar, pa.ExtensionScalar) and scalar.is_valid
        value = (scalar.value if is_wrapped else scalar).as_py()
        if value is None or isinstance(value, bytes | float | decimal.Decimal):
            pass
        elif isinstance(value, str):
            value = value.encode()
        else:
            value = scalar.value if pa.types.is_temporal(scalar.type) else int(value)
        return cls(scalar.type, value, 0, is_partition, scalar)

    def array(self, first_row: int, rows: int) -> pa.Array:
        return pa.repeat(self.scalar, rows) if self.value is not None else pa.nulls(rows, self.type)


def check_version(library: ModuleType, least: tuple[int, int], purpose: str) -> None:
    name, found, wanted = library.__name__, library.__version__, ".".join(map(str, least))
    if tuple(map(int, re.findall("[0-9]+", found)[:2])) < least:
        raise ImportError(
            f"{purpose} needs {name} {wanted} or later, and {found} is installed. Run `pip "
            f'install "{name}>={wanted}"`.'
        )


def keep_rows_that_meet(condition: pc.Expression, names: list[str], parts: list[Part]) -> None:
    """For a filter that is part of the source. It reads the columns `names`."""
    for part in parts:
        blocks, keep = np.flatnonzero(part.block_rows).tolist(), np.zeros(part.rows, bool)
        for row, piece in read_parts([part], [blocks], names):
            keep[row : row + piece.num_rows] = applied(condition, piece).fill_null(False).to_numpy()
        part.keep_only(keep)


class Snapshot(abc.ABC):
    """One state of a table.

    Attributes:
        schema: Its columns. The fields' metadata is for `_key_of`.
        skipped_files: Whether `open` has left any out.
    """

    schema: pa.Schema
    version: TableVersion | None = None
    skipped_files = False

    def __init__(self) -> None:
        self._matches: dict[bytes, tuple[Renaming, pa.Schema, dict[str, Derived]]] = {}

    @abc.abstractmethod
    def open(self, condition: Any) -> list[Part]:
        """The files in reading order, less those in which no row can meet the condition."""

    @abc.abstractmethod
    def _key_of(self, field: pa.Field) -> FieldKey: ...

    def _default_of(self, field: pa.Field) -> pa.Scalar:
        """What a column holds in the files from before it was added."""
        return pa.scalar(None, field.type)

    def _open_files(self, files: list[Location]) -> list[Part]:
        try:
            return open_parts(files)
        except FileNotFoundError as error:
            if self.version is None:
                raise
            raise FileNotFoundError(
                f"{self.version} lacks a file, as after a vacuum. Read a later version. ({error})"
            ) from None

    def _match(self, part: Part) -> tuple[Renaming, pa.Schema, dict[str, Derived]]:
        renaming = Renaming.between(list(self.schema), list(part.stored_schema), self._key_of)
        stored = renaming.renamed(list(part.stored_schema))
        absent: dict[str, Derived] = {
            field.name: Constant.of(self._default_of(field), is_partition=False)
            for field in self.schema
            if not renaming.fields[field.name]
        }
        return renaming, pa.schema(stored, part.stored_schema.metadata), absent

    def _declare(self, part: Part, partitions: Mapping[str, pa.Scalar]) -> None:
        """Gives a file the table's columns. The partitions replace whatever it stores of them."""
        key = part.stored_schema.serialize().to_pybytes()
        if key not in self._matches:
            self._matches[key] = self._match(part)
        part.renaming, part.stored_schema, absent = self._matches[key]
        part.declared_schema, part.derived = self.schema, dict(absent)
        for name, value in partitions.items():
            if name not in absent:
                index = part.stored_schema.get_field_index(name)
                part.stored_schema = part.stored_schema.remove(index)
            part.derived[name] = Constant.of(value, is_partition=True)

    def empty_part(self) -> Part:
        return Part.in_memory(self.schema.empty_table())
