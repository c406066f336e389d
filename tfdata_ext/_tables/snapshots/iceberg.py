"""An Iceberg table as the Parquet files of one snapshot. `pyiceberg` plans the scan.

It is imported only for such a source.
"""

import struct
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from pyiceberg import conversions, transforms
from pyiceberg.expressions import AlwaysTrue
from pyiceberg.expressions.visitors import bind, extract_field_ids
from pyiceberg.io.pyarrow import expression_to_pyarrow, schema_to_pyarrow
from pyiceberg.manifest import DataFileContent, FileFormat, ManifestContent
from pyiceberg.table import DataScan, ManifestGroupPlanner

from tfdata_ext._storage.listing import natural_key
from tfdata_ext._storage.location import Location
from tfdata_ext._storage.table_logs import ICEBERG
from tfdata_ext._tables.parts import Part, TableVersion
from tfdata_ext._tables.renaming import FieldKey, Renaming, field_id, members
from tfdata_ext._tables.snapshots.iceberg_files import TableFiles
from tfdata_ext._tables.snapshots.skipping import Bounds, not_ruled_out, settle_files
from tfdata_ext._tables.snapshots.snapshot import Constant, Snapshot, keep_rows_that_meet

_REWRITE = "Rewrite its data files, as Spark's rewrite_data_files does."
# As NumPy names them.
_PERIODS = {
    transforms.YearTransform: "Y",
    transforms.MonthTransform: "M",
    transforms.DayTransform: "D",
    transforms.HourTransform: "h",
}


def _mapped_names(fields: Any) -> Iterator[tuple[int, list[str]]]:
    for field in fields:
        yield field.field_id, field.names
        yield from _mapped_names(field.fields)


def _scalar(value: Any, arrow: pa.DataType) -> pa.Scalar:
    return pa.scalar(getattr(value, "bytes", value) if arrow == pa.uuid() else value, arrow)


def _decoded(kind: Any, data: bytes | None) -> Any:
    try:
        return None if data is None else conversions.from_bytes(kind, data)
    except (struct.error, UnicodeDecodeError):  # Such as a date's, in what is now a time.
        return None


def _of_periods(transform: Any, field: pa.Field, first: Any, last: Any, has_nulls: bool) -> Bounds:
    """The times in the partitions from `first` to `last`."""
    period = _PERIODS.get(type(transform))
    # Older writers rounded the times before 1970 towards it.
    if not period or first is None or last is None or first <= 0:
        return Bounds()
    unit = "D" if pa.types.is_date(field.type) else field.type.unit
    start, stop = np.array([first, last + 1], f"M8[{period}]").astype(f"M8[{unit}]").view(np.int64)
    return Bounds(int(start), int(stop) - 1, has_nulls)


class IcebergSnapshot(Snapshot):
    """From a table, a scan of one, or a metadata file."""

    def __init__(self, source: Any) -> None:
        super().__init__()
        self._files, scan = TableFiles.with_scan(source)
        metadata = scan.table_metadata
        place = str(source if isinstance(source, Location) else self._files.at(metadata.location))
        self._check_scan(scan, place)
        self._columns = scan.update(selected_fields=("*",)).projection()
        self.schema = schema_to_pyarrow(self._columns)
        self._projection = schema_to_pyarrow(scan.projection())
        # The planner would otherwise bind the filter to the table's latest names.
        self._metadata = metadata.model_copy(update={"current_schema_id": self._columns.schema_id})
        self._row_filter = bind(self._columns, scan.row_filter, scan.case_sensitive)
        self._specs = metadata.specs()
        self._scan, self._snapshot = scan, scan.snapshot()
        self._names = dict(_mapped_names(metadata.name_mapping() or ()))
        number = self._snapshot and self._snapshot.snapshot_id
        self.version = TableVersion(ICEBERG, place, number, is_pinned=True)

    @staticmethod
    def _check_scan(scan: Any, place: str) -> None:
        if not isinstance(scan, DataScan):
            raise ValueError(
                f"An {type(scan).__name__} of the Iceberg table {place} is not implemented. Pass "
                "table.scan(), or the pyarrow.Table that this scan reads."
            )
        if scan.limit is not None:
            raise ValueError(
                f"The scan of the Iceberg table {place} has limit={scan.limit}, which does not say "
                "which rows to keep. Leave it out, and pass subset= or call take()."
            )

    def _refuse(self, feature: str, advice: str) -> ValueError:
        return ValueError(f"{self.version} has {feature}, which tfdata_ext does not read. {advice}")

    def _key_of(self, field: pa.Field) -> FieldKey:
        return FieldKey(field_id(field), self._names.get(int(field_id(field) or -1), []))

    def _iceberg_field(self, field: pa.Field) -> Any:
        return self._columns.find_field(int(field_id(field) or -1))

    def _default_of(self, field: pa.Field) -> pa.Scalar:
        default = self._iceberg_field(field).initial_default
        if default is not None and field.type.num_fields:
            raise self._refuse(f'a default for the nested column "{field.name}"', _REWRITE)
        return _scalar(default, field.type)

    def _check_members(self, fields: list[pa.Field], renaming: Renaming, is_nested: bool) -> None:
        for field in fields:
            if found := renaming.fields[field.name]:
                self._check_members(members(field.type), found[1], is_nested=True)
            elif is_nested and self._iceberg_field(field).initial_default is not None:
                raise self._refuse(f'a default for the member "{field.name}"', _REWRITE)

    def _match(self, part: Part) -> Any:
        if not self._names and not any(map(field_id, part.stored_schema)):
            raise ValueError(
                f"{part} has no field ids, so {self.version} does not say which column is which. "
                "Set the table's property schema.name-mapping.default."
            )
        match = super()._match(part)
        self._check_members(list(self.schema), match[0], is_nested=False)
        return match

    def _partitions_of(self, spec_id: int, field: pa.Field) -> Iterator[tuple[int, Any]]:
        """The places and transforms of the partition fields that are made from a column."""
        for place, own in enumerate(self._specs[spec_id].fields):
            if own.source_id == int(field_id(field) or -1):
                yield place, own.transform

    def _manifest_bounds(self, manifest: Any, field: pa.Field) -> Iterator[Bounds]:
        if manifest.content != ManifestContent.DATA or not manifest.partitions:
            return
        for place, transform in self._partitions_of(manifest.partition_spec_id, field):
            own = manifest.partitions[place]
            kind = transform.result_type(self._iceberg_field(field).field_type)
            ends = _decoded(kind, own.lower_bound), _decoded(kind, own.upper_bound)
            if isinstance(transform, transforms.IdentityTransform):
                yield Bounds(*ends, own.contains_null)
            else:
                yield _of_periods(transform, field, *ends, own.contains_null)

    def _file_bounds(self, task: Any, field: pa.Field) -> Iterator[Bounds]:
        file, column = task.file, self._iceberg_field(field)
        for place, transform in self._partitions_of(file.spec_id, field):
            value = file.partition[place]
            if isinstance(transform, transforms.IdentityTransform):
                yield Bounds.of_constant(_scalar(value, field.type))
                return
            yield _of_periods(transform, field, value, value, has_nulls=False)
        least, greatest, nulls = (
            (own or {}).get(column.field_id)
            for own in (file.lower_bounds, file.upper_bounds, file.null_value_counts)
        )
        ends = _decoded(column.field_type, least), _decoded(column.field_type, greatest)
        yield Bounds(*ends, has_nulls=nulls != 0, has_values=nulls != file.record_count)

    def _newest_equality_delete(self, manifests: list[Any]) -> int:
        """Its sequence number. The planner drops those whose own values fail the scan's filter."""
        numbers = (
            entry.sequence_number
            for manifest in manifests
            if manifest.content == ManifestContent.DELETES
            for entry in manifest.fetch_manifest_entry(self._files)
            if entry.data_file.content == DataFileContent.EQUALITY_DELETES
        )
        return max(numbers, default=0)

    def _plan(self, condition: Any) -> list[Any]:
        """The tasks of the scan, by sequence number and then by path."""
        if self._snapshot is None:
            return []
        with self._files.reporting_faults(self.version):
            listed = self._files.manifests_of(self._snapshot)
        manifests = not_ruled_out(condition, self.schema, listed, self._manifest_bounds)
        numbers: dict[str, int] = {}

        def note(entry: Any) -> bool:
            numbers[entry.data_file.file_path] = entry.sequence_number or 0
            return entry.data_file.content != DataFileContent.EQUALITY_DELETES

        scan = self._scan
        planner = ManifestGroupPlanner(
            self._metadata, self._files, scan.row_filter, scan.case_sensitive, scan.options
        )
        with self._files.reporting_faults(self.version):
            self._files.fetch(manifests)
            planned = list(planner.plan_files(manifests, note))
            newest = self._newest_equality_delete(manifests)
        if any(numbers[task.file.file_path] < newest for task in planned):
            raise self._refuse("equality deletes", _REWRITE)
        tasks = not_ruled_out(condition, self.schema, planned, self._file_bounds)
        self.skipped_files = len(manifests) < len(listed) or len(tasks) < len(planned)
        tasks.sort(key=lambda own: natural_key(self._files.at(own.file.file_path)))
        return sorted(tasks, key=lambda own: numbers[own.file.file_path])

    def _check_formats(self, tasks: list[Any]) -> None:
        for file in (file for task in tasks for file in (task.file, *task.delete_files)):
            if file.file_format not in (FileFormat.PARQUET, FileFormat.PUFFIN):
                raise self._refuse(f"{file.file_format.name} files", "Rewrite them as Parquet.")
            if file.key_metadata:
                raise self._refuse("encrypted files", "Write a copy without encryption.")

    def _apply_deletes(self, tasks: list[Any], parts: list[Part]) -> None:
        deleted = self._files.deleted_rows({own for task in tasks for own in task.delete_files})
        for task, part in zip(tasks, parts, strict=True):
            if task.delete_files:
                keep = np.ones(part.rows, bool)
                for file in task.delete_files:
                    rows = deleted[file].get(task.file.file_path, np.zeros(0, np.int64))
                    keep[rows[(rows >= 0) & (rows < part.rows)]] = False
                part.keep_only(keep)

    def _apply_row_filter(self, tasks: list[Any], parts: list[Part]) -> None:
        condition = expression_to_pyarrow(self._row_filter, self._columns)
        used = extract_field_ids(self._row_filter)
        names = [
            field.name
            for field in self._columns.fields
            if used & self._columns.select(field.name).field_ids
        ]
        verdicts = settle_files(condition, self.schema, tasks, self._file_bounds)
        doubtful = [part for part, is_met in zip(parts, verdicts, strict=True) if not is_met]
        keep_rows_that_meet(condition, names, doubtful)

    def open(self, condition: Any) -> list[Part]:
        tasks = self._plan(condition)
        self._check_formats(tasks)
        parts = self._open_files([self._files.at(task.file.file_path) for task in tasks])
        for task, part in zip(tasks, parts, strict=True):
            self._declare(part, {})
            for field in map(self.schema.field, list(part.derived)):
                for place, transform in self._partitions_of(task.file.spec_id, field):
                    value = task.file.partition[place]
                    if isinstance(transform, transforms.IdentityTransform) and value is not None:
                        part.derived[field.name] = Constant.of(_scalar(value, field.type), True)
        with self._files.reporting_faults(self.version):
            self._apply_deletes(tasks, parts)
        if self._row_filter != AlwaysTrue():
            self._apply_row_filter(tasks, parts)
        for part in parts:
            part.declared_schema = self._projection
        return parts

    def empty_part(self) -> Part:
        return Part.in_memory(self._projection.empty_table())
