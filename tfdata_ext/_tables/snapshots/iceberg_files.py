"""Reads an Iceberg table's metadata and delete files, through the clients that read its rows."""

import contextlib
import io
import zlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyiceberg.exceptions import ValidationError
from pyiceberg.io import FileIO, InputFile
from pyiceberg.manifest import FileFormat
from pyiceberg.serializers import NOOP_COMPRESSOR, FromByteStream, GzipCompressor
from pyiceberg.table import DataScan, Table
from pyiceberg.table.deletion_vector import deletion_vectors_from_puffin_file
from pyiceberg.table.puffin import PuffinFile

from tfdata_ext._storage.location import Location
from tfdata_ext._storage.side_by_side import side_by_side
from tfdata_ext._storage.table_urls import beside, escaped, with_iceberg_properties

_PARSING_FAULTS = (ValueError, ValidationError, EOFError, zlib.error, pa.ArrowException)
# It follows an Avro file's header, and each of its blocks.
_AVRO_MARKER_BYTES = 16


class _Fetched(InputFile):
    def __init__(self, location: str, data: bytes) -> None:
        super().__init__(location)
        self._data = data

    def __len__(self) -> int:
        return len(self._data)

    def exists(self) -> bool:
        return True

    def open(self, seekable: bool = True) -> Any:
        return io.BytesIO(self._data)


def _rows_by_path(deletes: pa.Table) -> dict[str, np.ndarray]:
    deletes = deletes.unify_dictionaries().combine_chunks()
    if not deletes.num_rows:
        return {}
    paths = deletes["file_path"].chunk(0)
    order = pc.sort_indices(paths.indices).to_numpy()
    counts = np.bincount(paths.indices.to_numpy(), minlength=len(paths.dictionary))
    groups = np.split(deletes["pos"].to_numpy()[order], np.cumsum(counts)[:-1])
    return dict(zip(paths.dictionary.to_pylist(), groups, strict=True))


class TableFiles(FileIO):
    """So credentials, retries and errors are the same for all of a table's files."""

    def __init__(self, locate: Callable[[str], Location]) -> None:
        super().__init__()
        self._locate = locate
        self._fetched: dict[str, bytes] = {}

    @classmethod
    def with_scan(cls, source: Any) -> tuple["TableFiles", Any]:
        if not isinstance(source, Location):
            scan = source.scan() if isinstance(source, Table) else source
            return cls(lambda uri: with_iceberg_properties(uri, scan.io.properties)), scan
        files = cls(lambda uri: beside(source, uri))
        is_compressed = source.name.endswith((".gz.metadata.json", ".gz"))
        compression = GzipCompressor() if is_compressed else NOOP_COMPRESSOR
        with files.reporting_faults(source):
            stream = io.BytesIO(source.read())
            return files, DataScan(
                FromByteStream.table_metadata(stream, "utf-8", compression), files
            )

    def at(self, path: str) -> Location:
        """Iceberg's paths have no escapes: a % in one is part of the name."""
        return self._locate(escaped(path))

    @contextlib.contextmanager
    def reporting_faults(self, table: object) -> Iterator[None]:
        try:
            yield
        except _PARSING_FAULTS as error:
            reason = " ".join(str(error).split())[:500].rstrip(".")
            raise ValueError(
                f"{table} cannot be read: {reason}. Restore the table's metadata or, for a new "
                "feature of Iceberg, upgrade pyiceberg."
            ) from None

    def _read(self, path: str) -> bytes:
        return self._fetched.get(path) or self.at(path).read()

    # `pyiceberg` takes an Avro file that was cut short for one with fewer entries.

    def manifests_of(self, snapshot: Any) -> list[Any]:
        data = self._fetched[snapshot.manifest_list] = self._read(snapshot.manifest_list)
        ends_with_block = data[-_AVRO_MARKER_BYTES:] in data[:-_AVRO_MARKER_BYTES]
        if not ends_with_block and int((snapshot.summary or {}).get("total-data-files") or 0):
            raise ValueError(f"{self.at(snapshot.manifest_list)} is cut short")
        return snapshot.manifests(self)

    def fetch(self, manifests: list[Any]) -> None:
        """All at once, which the planner's few threads would not do."""
        paths = [manifest.manifest_path for manifest in manifests]
        self._fetched = dict(zip(paths, side_by_side(self._read, paths), strict=True))
        for manifest in manifests:
            if len(self._fetched[manifest.manifest_path]) < manifest.manifest_length:
                raise ValueError(f"{self.at(manifest.manifest_path)} is cut short")

    def deleted_rows(self, files: set[Any]) -> dict[Any, dict[str, np.ndarray]]:
        """For each delete file, the rows that it deletes of each data file."""

        def read(file: Any) -> dict[str, np.ndarray]:
            data = self._read(file.file_path)
            if file.file_format == FileFormat.PUFFIN:
                return {
                    own.referenced_data_file: own.to_vector().cast(pa.int64()).to_numpy()
                    for own in deletion_vectors_from_puffin_file(PuffinFile(data))
                }
            reader = pq.ParquetFile(pa.BufferReader(data), read_dictionary=["file_path"])
            return _rows_by_path(reader.read(["file_path", "pos"], use_threads=False))

        listed = list(files)
        self._fetched.clear()  # The plan is made, and a dataset may keep this object.
        return dict(zip(listed, side_by_side(read, listed), strict=True))

    def new_input(self, location: str) -> InputFile:
        return _Fetched(location, self._read(location))

    def new_output(self, location: str) -> Any:
        raise PermissionError(f"A source does not write {location}.")

    def delete(self, location: Any) -> None:
        raise PermissionError(f"A source does not delete {location}.")
