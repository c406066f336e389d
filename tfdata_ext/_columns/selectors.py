"""What may stand for a column's name in `columns`, `inputs` and `labels`."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any

import tensorflow as tf

from tfdata_ext._base import checks

_DTYPES = frozenset(
    [tf.bool, tf.string, tf.float16, tf.bfloat16, tf.float32, tf.float64]
    + [tf.as_dtype(f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)]
)


def _checked_name(name: Any) -> str:
    if not isinstance(name, str):
        raise TypeError(f"A column's name must be a string, got {name!r:.200}.")
    return str(name)


def checked_dtype(dtype: Any) -> tf.DType:
    dtype = tf.as_dtype(dtype)
    if dtype not in _DTYPES:
        raise ValueError(f"dtype must be bool, string, an integer or a float, got {dtype.name}.")
    return dtype


def _checked_shape(shape: Any) -> tuple[int | None, ...]:
    if not isinstance(shape, Iterable) or isinstance(shape, str):
        raise TypeError(f"shape must be a list such as [128] or [None, 3], got {shape!r}.")
    name = f"A size in shape={shape!r}"
    return tuple(checks.optional_integer(name, size, minimum=0) for size in shape)


@dataclasses.dataclass
class Column:
    """One column, with a cast, a fill for nulls, or a dense shape for lists.

    Args:
        name: The column. "a.b" reaches into a struct, unless a column has that name.
        dtype: A cast. To a float it rounds; to an integer it must be exact.
        fill: Replaces nulls and NaN. A null list becomes empty.
        shape: One row's dense shape, with None for a free dimension.
        pad: Pads lists with this value, to `shape` or else to the longest in the batch.
        pad_to_multiple: Rounds free dimensions up, so that XLA sees few shapes.
        truncate: Cuts lists that are longer than `shape`, which are otherwise an error.

    Example:
        >>> table = pa.table({"ids": [[1, 2, 3], [4]]})
        >>> ds = tfe.ArrowDataset(table, tfe.Column("ids", pad=0), batch_size=2)
        >>> next(iter(ds)).numpy().tolist()
        [[1, 2, 3], [4, 0, 0]]
    """

    name: str
    _: dataclasses.KW_ONLY
    dtype: Any = None
    fill: Any = None
    shape: Sequence[int | None] | None = None
    pad: Any = None
    pad_to_multiple: int | None = None
    truncate: bool = False

    def __post_init__(self) -> None:
        self.name = _checked_name(self.name)
        self.dtype = None if self.dtype is None else checked_dtype(self.dtype)
        self.shape = None if self.shape is None else _checked_shape(self.shape)
        self.pad_to_multiple = checks.optional_integer("pad_to_multiple", self.pad_to_multiple)
        self.truncate = checks.flag("truncate", self.truncate)
        if self.pad_to_multiple is not None and self.pad is None:
            raise ValueError(f'Column "{self.name}" has pad_to_multiple but no value: add pad=.')
        if self.truncate and self.shape is None:
            raise ValueError(f'Column "{self.name}" has truncate=True but no length: add shape=.')


@dataclasses.dataclass
class Stack:
    """Numeric or boolean columns side by side, as one tensor `[..., len(names)]`.

    Args:
        names: The columns, in order.
        dtype: What each is cast to.
        fill: Replaces nulls and NaN: one value, or a dict (or pandas Series) by column.

    Example:
        >>> table = pa.table({"age": [30, None], "member": [True, False]})
        >>> ds = tfe.ArrowDataset(table, tfe.Stack(["age", "member"], fill=-1), batch_size=2)
        >>> next(iter(ds)).numpy().tolist()
        [[30.0, 1.0], [-1.0, 0.0]]
    """

    names: Iterable[str]
    _: dataclasses.KW_ONLY
    dtype: Any = tf.float32
    fill: Any = None

    def __post_init__(self) -> None:
        if isinstance(self.names, str | set) or not isinstance(self.names, Iterable):
            raise TypeError(f"Stack takes a list of column names, got {self.names!r}.")
        self.names = list(self.names)
        if any(isinstance(name, Column) for name in self.names):
            raise TypeError(
                "Stack takes names, not Columns. Give their fills as fill={name: value}."
            )
        self.names = [_checked_name(name) for name in self.names]
        if hasattr(self.fill, "keys"):
            self.fill = dict(self.fill)
            if unknown := [name for name in self.fill if name not in self.names]:
                raise ValueError(
                    f"fill names {unknown}, which the Stack of {self.names} lacks. Leave them out."
                )
        self.dtype = checked_dtype(self.dtype)
        if not self.names:
            raise ValueError("Stack needs at least one column, got [].")
        if self.dtype == tf.string:
            raise ValueError("Stack holds numbers or booleans, got dtype=tf.string.")


@dataclasses.dataclass
class IsNull:
    """A `tf.bool` that is true where the column is null or NaN.

    Example:
        >>> table = pa.table({"age": [30, None]})
        >>> [bool(missing) for missing in tfe.ArrowDataset(table, tfe.IsNull("age"))]
        [False, True]
    """

    name: str

    def __post_init__(self) -> None:
        self.name = _checked_name(self.name)


@dataclasses.dataclass
class Static:
    """In a time series' `inputs`: the value at the window's last row, with no time axis.

    Example:
        >>> table = pa.table({"sales": [5, 6, 7], "shop": ["a", "a", "a"]})
        >>> tfe.TimeseriesDataset(table, ["sales", tfe.Static("shop")], size=2).element_spec["shop"]
        TensorSpec(shape=(), dtype=tf.string, name=None)
    """

    selector: Any


@dataclasses.dataclass
class Future:
    """In a time series' `inputs`: the values at the label rows, such as a planned price.

    Example:
        >>> table = pa.table({"sales": [5, 6, 7], "price": [1, 2, 3]})
        >>> ds = tfe.TimeseriesDataset(table, ["sales", tfe.Future("price")], "sales", size=2)
        >>> inputs, label = next(iter(ds))
        >>> inputs["sales"].numpy().tolist(), int(inputs["price"]), int(label)
        ([5, 6], 3, 7)
    """

    selector: Any
