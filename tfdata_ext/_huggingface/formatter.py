"""TFFormatter: a pyarrow.Table as eager tensors."""

import functools
import sys
from typing import Any

import numpy as np
import pyarrow as pa
import tensorflow as tf

from tfdata_ext._base.errors import fault_of
from tfdata_ext._columns.arrow_types import Level, Scalar
from tfdata_ext._columns.leaves import Leaf, Output
from tfdata_ext._columns.planner import Planner
from tfdata_ext._columns.schema import ColumnPath
from tfdata_ext._columns.selector import checked_dtype
from tfdata_ext._huggingface.features import FeatureConventions
from tfdata_ext._huggingface.python_values import as_tensors
from tfdata_ext._tables.items import load
from tfdata_ext._tables.rows import Rows
from tfdata_ext._tables.table import OpenTable, open_table


class _FormatConventions(FeatureConventions):
    """Takes the dtype of some numbers from the caller or from the values."""

    def __init__(self, table: OpenTable, features: dict[str, Any], dtype: tf.DType | None) -> None:
        super().__init__(features)
        self._table = table
        self._dtype = dtype

    def dtype_of(self, path: ColumnPath, scalar: Scalar, levels: tuple[Level, ...]) -> tf.DType:
        dtype = super().dtype_of(path, scalar, levels)
        if self._dtype is not None and dtype != tf.string:
            return self._dtype
        leaf = Leaf(".".join(path), path, dtype, levels)
        return tf.float32 if pa.types.is_integer(scalar.arrow) and self._has_nulls(leaf) else dtype

    def _has_nulls(self, leaf: Leaf) -> bool:
        assert self._table.in_memory is not None
        column = self._table.in_memory[leaf.path[0]]
        # The count leaves out nulls inside lists, structs and dictionaries.
        if pa.types.is_integer(column.type) or not len(column):
            return column.null_count > 0
        marks = load(self._table, Output((leaf.null_marks(),)), Rows(range(len(column))))
        return bool(tf.reduce_any(marks))


def _dense_if_even(tensor: Any) -> Any:
    if not isinstance(tensor, tf.RaggedTensor):
        return tensor
    lengths = [np.diff(splits) for splits in tensor.nested_row_splits]
    if any(level.size and level.min() != level.max() for level in lengths):
        return tensor
    sizes = [int(level.max(initial=0)) for level in lengths]
    return tf.reshape(tensor.flat_values, [len(lengths[0]), *sizes, *tensor.flat_values.shape[1:]])


def _empty(spec: tf.TensorSpec | tf.RaggedTensorSpec) -> tf.Tensor:
    return tf.zeros([size or 0 for size in spec.shape], spec.dtype)


def _features_as_json(features: Any) -> dict[str, Any]:
    if not features:
        return {}
    import datasets  # Whoever has features has this package.

    return datasets.Features(features).to_dict()


def _checked(table: Any) -> pa.Table:
    if not isinstance(table, pa.Table | pa.RecordBatch):
        raise TypeError(f"table must be a pyarrow.Table, got {type(table).__name__}.")
    return table


def _convert(table: OpenTable, structure: Any) -> Any:
    if table.rows == 0:
        return tf.nest.map_structure(lambda output: _empty(output.spec([0])), structure)
    try:
        return load(table, structure, Rows(range(table.rows)))
    except tf.errors.InvalidArgumentError as error:
        fault = fault_of(error)
        if not fault.place:
            raise
        advice = "Fill or cast it in the table, or use from_huggingface, which has options for it."
        raise tf.errors.InvalidArgumentError(None, None, f"The {fault.cause}. {advice}") from None


@functools.cache
def _known_to_datasets(kind: type, base: type) -> type:
    def reduce(formatter: Any) -> tuple[Any, ...]:
        return kind.__new__, (kind,), vars(formatter)

    members = {"__module__": kind.__module__, "__doc__": kind.__doc__, "__reduce__": reduce}
    return type(kind.__name__, (kind, base), members)


class TFFormatter:
    """Converts a `pyarrow.Table` to tensors as the TensorFlow formatter of `datasets` does.

    Integers become int64, or float32 with NaN if any is null, and floats become float32. Rows of
    one shape are stacked dense, and uneven rows are ragged.

    Args:
        features: The table's `datasets.Features`. With them, images are decoded.
        token_per_repo_id: Accepted as in `datasets`, and unused: nothing is downloaded.
        **tf_tensor_kwargs: `dtype` casts every number. The rest go to `tf.convert_to_tensor`.

    Example:
        >>> table = pa.table({"ids": [[1, 2], [3]]})
        >>> tfe.TFFormatter().format_batch(table)
        {'ids': <tf.RaggedTensor [[1, 2], [3]]>}
    """

    def __new__(
        cls, features: Any = None, token_per_repo_id: Any = None, **tf_tensor_kwargs: Any
    ) -> "TFFormatter":
        # `datasets` has only subclasses of its TensorFormatter make tensors of streamed rows. We
        # cannot name that as a base, since the package is optional and slow to import.
        base = getattr(sys.modules.get("datasets.formatting"), "TensorFormatter", object)
        kind: Any = cls
        return object.__new__(kind if issubclass(kind, base) else _known_to_datasets(kind, base))

    def __init__(
        self, features: Any = None, token_per_repo_id: Any = None, **tf_tensor_kwargs: Any
    ) -> None:
        self.features = features
        self.token_per_repo_id = token_per_repo_id
        self.tf_tensor_kwargs = tf_tensor_kwargs

    def __call__(self, table: pa.Table, query_type: str) -> Any:
        """Formats a "row", "column" or "batch", as `datasets` calls its formatters."""
        return getattr(self, f"format_{query_type}")(table)

    def format_row(self, table: pa.Table) -> dict[str, Any]:
        """Row 0 of `format_batch`.

        Example:
            >>> tfe.TFFormatter().format_row(pa.table({"x": [7, 8]}))
            {'x': <tf.Tensor: shape=(), dtype=int64, numpy=7>}
        """
        batch = self.format_batch(table)
        if table.num_rows == 0:
            raise ValueError("format_row needs a table with a row, and this one has none.")
        return tf.nest.map_structure(lambda tensor: _dense_if_even(tensor[0]), batch)

    def format_column(self, table: pa.Table) -> Any:
        """The table's first column.

        Example:
            >>> tfe.TFFormatter().format_column(pa.table({"x": [7, None]})).numpy().tolist()
            [7.0, nan]
        """
        return next(iter(self.format_batch(_checked(table).select([0])).values()))

    def format_batch(self, table: pa.Table) -> dict[str, Any]:
        """A dict of all columns.

        Example:
            >>> tfe.TFFormatter().format_batch(pa.table({"x": [[1, 2], [3, 4]]}))["x"].shape
            TensorShape([2, 2])
        """
        opened = open_table(_checked(table).replace_schema_metadata())
        features = _features_as_json(self.features)
        dtype = self.tf_tensor_kwargs.get("dtype")
        dtype = None if dtype is None else checked_dtype(dtype)
        conventions = _FormatConventions(opened, features, dtype)
        structure = Planner(opened.schema, conventions=conventions).plan(None)
        batch = _convert(opened, structure)
        return tf.nest.map_structure(self._finish, conventions.decode_images(structure, batch))

    def recursive_tensorize(self, data_struct: Any) -> Any:
        """Converts Python values, as `datasets` asks for the rows of an `IterableDataset`.

        Example:
            >>> tfe.TFFormatter().recursive_tensorize({"ids": [[1, 2], [3]]})
            {'ids': <tf.RaggedTensor [[1, 2], [3]]>}
        """
        return as_tensors(data_struct, self.tf_tensor_kwargs)

    def _finish(self, tensor: Any) -> Any:
        tensor = _dense_if_even(tensor)
        options = {key: value for key, value in self.tf_tensor_kwargs.items() if key != "dtype"}
        return tf.convert_to_tensor(tensor, **options) if isinstance(tensor, tf.Tensor) else tensor
