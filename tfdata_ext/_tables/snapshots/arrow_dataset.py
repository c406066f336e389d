"""A `pyarrow.dataset` of Parquet or IPC files, with its schema, partitions and filter."""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from tfdata_ext._storage.table_urls import in_file_system
from tfdata_ext._tables.parts import Part
from tfdata_ext._tables.renaming import FieldKey
from tfdata_ext._tables.snapshots.skipping import Bounds, not_ruled_out, settle_files
from tfdata_ext._tables.snapshots.snapshot import Snapshot, keep_rows_that_meet


def is_arrow_dataset(source: Any) -> bool:
    return isinstance(source, getattr(sys.modules.get("pyarrow.dataset"), "Dataset", ()))


def _without_dictionary(field: pa.Field) -> pa.Field:
    return field.with_type(field.type.value_type) if pa.types.is_dictionary(field.type) else field


class DatasetSnapshot(Snapshot):
    def __init__(self, source: Any) -> None:
        import pyarrow.dataset as ds

        super().__init__()
        is_of_files = isinstance(source, ds.FileSystemDataset)
        kind = source.format if is_of_files else source
        if not isinstance(kind, ds.ParquetFileFormat | ds.IpcFileFormat):
            raise ValueError(
                "A pyarrow.dataset must be of Parquet or IPC files, and this one has the kind "
                f"{type(kind).__name__}. Pass its to_table(), or a list of such datasets."
            )
        self.schema = pa.schema(map(_without_dictionary, source.schema))
        self._file_system = source.filesystem
        self._filter = source._scan_options.get("filter")
        fragments = source._get_fragments(None)  # The public one refuses a dataset with a filter.
        self._files = [(own, self._partitions_of(own)) for own in fragments]

    def _partitions_of(self, fragment: Any) -> dict[str, pa.Scalar]:
        import pyarrow.dataset as ds

        values = ds.get_partition_keys(fragment.partition_expression)
        return {
            name: pa.scalar(value).cast(self.schema.field(name).type)
            for name, value in values.items()
            if name in self.schema.names
        }

    def _key_of(self, field: pa.Field) -> FieldKey:
        return FieldKey(None, [field.name])

    @staticmethod
    def _bounds_of(file: tuple[Any, dict[str, pa.Scalar]], field: pa.Field) -> Iterator[Bounds]:
        if field.name in file[1]:
            yield Bounds.of_constant(file[1][field.name])

    def open(self, condition: Any) -> list[Part]:
        own_files = not_ruled_out(self._filter, self.schema, self._files, self._bounds_of)
        files = not_ruled_out(condition, self.schema, own_files, self._bounds_of)
        self.skipped_files = len(files) < len(own_files)
        parts = self._open_files([in_file_system(self._file_system, own.path) for own, _ in files])
        for (fragment, partitions), part in zip(files, parts, strict=True):
            self._declare(part, partitions)
            # A fragment may be only some of its file's row groups.
            groups = fragment.__reduce__()[1][-1]
            if isinstance(groups, list):
                is_chosen = np.isin(np.arange(len(part.block_rows)), groups)
                part.keep_only(is_chosen.repeat(part.block_rows))
        if self._filter is not None:
            text = str(self._filter)
            names = [name for name in self.schema.names if name in text or "FieldPath" in text]
            verdicts = settle_files(self._filter, self.schema, files, self._bounds_of)
            doubtful = [part for part, is_met in zip(parts, verdicts, strict=True) if not is_met]
            keep_rows_that_meet(self._filter, names, doubtful)
        return parts
