"""What may stand for a column's name in `columns`, `inputs` and `labels`."""

import dataclasses
import datetime
import numbers
import sys
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfdata_ext._base import checks
from tfdata_ext._columns.category_values import CategoryValues

CALENDAR_FIELDS = (
    "minute",
    "hour",
    "weekday",
    "day",
    "day_of_year",
    "week",
    "month",
    "quarter",
    "year",
)
# What a fill or pad for a column of times may be.
TIME_TYPES = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64)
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


def _unadapted(selector: Any, missing: str) -> ValueError:
    return ValueError(
        f'{type(selector).__name__} "{selector.name}" has no {missing} yet. Call '
        "columns = tfe.adapt(columns, source) on the training data, and use what it returns."
    )


class Category:
    """Turns a column of strings, integers or booleans into `int64` ids.

    Id 0 is null and padding, ids 1 to `unknown` are for other values, and `values` follow in order.

    Args:
        name: The column. Lists give ragged ids.
        values: The known values. None leaves them to `adapt`.
        max_size: `adapt` keeps at most this many values, the most frequent.
        min_count: `adapt` keeps the values that it sees at least this often.
        unknown: How many ids the other values are hashed into. 0 is for labels: `values` count
            from 0, a null or any other value is an error, and padding is -1.
        length: Cuts or pads each list to this many ids.

    Example:
        >>> table = pa.table({"city": ["Oslo", "Lima", None, "Pune"]})
        >>> city = tfe.Category("city", ["Lima", "Oslo"])
        >>> [int(id) for id in tfe.ArrowDataset(table, city)], city.size
        ([3, 2, 0, 1], 4)
    """

    def __init__(
        self,
        name: str,
        values: Any = None,
        *,
        max_size: int | None = None,
        min_count: int = 1,
        unknown: int = 1,
        length: int | None = None,
    ) -> None:
        self.name = _checked_name(name)
        self._values = None if values is None else CategoryValues.checked(name, values)
        self.max_size = checks.optional_integer("max_size", max_size)
        self.min_count = checks.integer("min_count", min_count)
        self.unknown = checks.integer("unknown", unknown, minimum=0)
        self.length = checks.optional_integer("length", length)
        if self._values is not None and not 0 < self.size <= checks.INT64_MAX:
            raise ValueError(
                f'Category "{name}" has {len(self._values)} values and unknown={unknown}, so '
                f"{self.size} ids. It needs at least 1, and fewer than 2**63."
            )

    @property
    def values(self) -> list[Any] | None:
        """A new list of the known values in the order of their ids, or None before `adapt`."""
        return None if self._values is None else list(self._values.as_list)

    @property
    def size(self) -> int:
        """The number of ids, which is an embedding's `input_dim`."""
        return self._first_id + len(self._known())

    @property
    def _first_id(self) -> int:
        return self.unknown + 1 if self.unknown else 0

    @property
    def _pad_id(self) -> int:
        return 0 if self.unknown else -1

    def _known(self) -> CategoryValues:
        if self._values is None:
            raise _unadapted(self, "values")
        return self._values

    def _arguments(self) -> dict[str, Any]:
        return {name.lstrip("_"): value for name, value in vars(self).items()}

    def __eq__(self, other: object) -> bool:
        return vars(self) == vars(other) if isinstance(other, Category) else NotImplemented

    def __repr__(self) -> str:
        return f"Category({', '.join(f'{k}={v!r}' for k, v in self._arguments().items())})"


def _optional_finite(name: str, value: Any) -> float | None:
    if value is None:
        return None
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, got {value!r:.200}.")
    if not abs(value if isinstance(value, int) else float(value)) <= sys.float_info.max:
        raise ValueError(f"{name} must be finite, got {value!r:.200}.")
    return float(value)


@dataclasses.dataclass
class Scale:
    """A numeric column as `(x - center) / scale`: `float32`, computed in `float64`.

    Fills apply first, and a null or NaN that remains gives 0.

    Args:
        name: The column.
        center: None leaves it to `adapt`, which takes the mean.
        scale: None leaves it to `adapt`, which takes the standard deviation.
        log: First replaces x by `sign(x) * log1p(abs(x))`, for a column with a long tail.
        per_window: In a time series: takes both from each window's own input rows.

    Example:
        >>> table = pa.table({"age": [30, 50, None]})
        >>> [float(age) for age in tfe.ArrowDataset(table, tfe.Scale("age", 40, 10))]
        [-1.0, 1.0, 0.0]
    """

    name: str
    center: float | None = None
    scale: float | None = None
    _: dataclasses.KW_ONLY
    log: bool = False
    per_window: bool = False

    def __post_init__(self) -> None:
        self.name = _checked_name(self.name)
        self.center = _optional_finite("center", self.center)
        self.scale = _optional_finite("scale", self.scale)
        self.log = checks.flag("log", self.log)
        self.per_window = checks.flag("per_window", self.per_window)
        if self.scale is not None and self.scale <= 0:
            raise ValueError(f"scale must be above 0, got {self.scale}.")
        if self.per_window and (self.center, self.scale) != (None, None):
            raise ValueError(
                f'Scale "{self.name}" has per_window=True, so each window has its own center and '
                f"scale. Leave out center={self.center} and scale={self.scale}."
            )

    def invert(self, values: Any) -> np.ndarray:
        """Takes scaled values, such as predictions, back to the column's units.

        Example:
            >>> tfe.Scale("age", 40, 10).invert([-1, 0.5]).tolist()
            [30.0, 45.0]
        """
        if self.per_window:
            raise ValueError(
                f'Scale "{self.name}" has per_window=True. Take each window\'s pair from keys(): '
                f'"{self.name}_center" and "{self.name}_scale".'
            )
        center, scale = self._known()
        raw = np.asarray(values, np.float64) * scale + center
        return np.sign(raw) * np.expm1(np.abs(raw)) if self.log else raw

    def _known(self) -> tuple[float, float]:
        if self.center is None or self.scale is None:
            missing = [name for name in ("center", "scale") if getattr(self, name) is None]
            raise _unadapted(self, " and ".join(missing))
        return self.center, self.scale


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
class Observed:
    """In a time series: a `tf.bool` that is false for the rows that `freq` or `min_size` added.

    Example:
        >>> tfe.Stack(["sales", tfe.Observed()]).names
        ['sales', Observed()]
    """


@dataclasses.dataclass
class Calendar:
    """In a time series: a part of each row's `time`, in its zone, as `int64`.

    Args:
        field: "minute", "hour", "weekday" (Monday is 0), "day", "day_of_year", "week" (ISO),
            "month", "quarter" or "year".
        cyclic: Gives a sine and a cosine, `float32 [..., 2]`, which take two places in a `Stack`.

    Example:
        >>> tfe.Calendar("weekday", cyclic=True)
        Calendar(field='weekday', cyclic=True)
    """

    field: str
    _: dataclasses.KW_ONLY
    cyclic: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.field, str) or self.field not in CALENDAR_FIELDS:
            raise ValueError(f"field must be one of {CALENDAR_FIELDS}, got {self.field!r:.200}.")
        self.cyclic = checks.flag("cyclic", self.cyclic)
        if self.cyclic and self.field == "year":
            raise ValueError('"year" has no cycle. Leave out cyclic=True, or pass "day_of_year".')


def _checked_member(member: Any) -> Any:
    if isinstance(member, Column | Category | Scale | IsNull | Observed | Calendar):
        return member
    if isinstance(member, Stack | Static | Future):
        raise TypeError(
            f"Stack takes selectors of one number a row, got {member!r:.200}. Select it beside "
            "the Stack, in a dict or a tuple."
        )
    return _checked_name(member)


@dataclasses.dataclass
class Stack:
    """Numbers side by side, as one tensor `[..., len(names)]`.

    Args:
        names: In order: names of numeric or boolean columns, or selectors that give one number a
            row, such as `Scale` and `IsNull`. `Category` needs an integer `dtype`.
        dtype: What each is cast to.
        fill: Replaces nulls and NaN: one value, or a dict (or pandas Series) by column. It is for
            names, `Scale`, and a `Column` with no fill of its own.

    Example:
        >>> table = pa.table({"age": [30, None], "member": [True, False]})
        >>> stack = tfe.Stack(["age", tfe.IsNull("age"), "member"], fill=-1)
        >>> next(iter(tfe.ArrowDataset(table, stack, batch_size=2))).numpy().tolist()
        [[30.0, 0.0, 1.0], [-1.0, 1.0, 0.0]]
    """

    names: Iterable[Any]
    _: dataclasses.KW_ONLY
    dtype: Any = tf.float32
    fill: Any = None

    def __post_init__(self) -> None:
        if isinstance(self.names, str | set) or not isinstance(self.names, Iterable):
            raise TypeError(f"Stack takes a list of column names, got {self.names!r}.")
        self.names = [_checked_member(member) for member in self.names]
        if hasattr(self.fill, "keys"):
            self.fill = dict(self.fill)
            names = [n for n in map(_filled_name, self.names) if n is not None]
            if unknown := [name for name in self.fill if name not in names]:
                raise ValueError(
                    f"fill names {unknown}, which the Stack of {names} lacks. Leave them out."
                )
        self.dtype = checked_dtype(self.dtype)
        if not self.names:
            raise ValueError("Stack needs at least one column, got [].")
        if self.dtype == tf.string:
            raise ValueError("Stack holds numbers or booleans, got dtype=tf.string.")
        for member in self.names:
            self._check_holds(member)

    def _check_holds(self, member: Any) -> None:
        if isinstance(member, Category):
            if not self.dtype.is_integer:
                raise ValueError(
                    f'Category "{member.name}" is in a Stack of {self.dtype.name}, which would '
                    "round large ids. Put ids in a Stack of their own, with dtype=tf.int64."
                )
            if member._values is not None and member.size - 1 > self.dtype.max:
                raise ValueError(
                    f'Category "{member.name}" has {member.size} ids, which a Stack of '
                    f"{self.dtype.name} cannot hold. Pass dtype=tf.int64."
                )
        is_cyclic = isinstance(member, Calendar) and member.cyclic
        if (is_cyclic or isinstance(member, Scale)) and not self.dtype.is_floating:
            raise ValueError(
                f"{member!r} gives fractions, which a Stack of {self.dtype.name} cannot hold. Put "
                "it in a Stack of tf.float32."
            )

    def _fill_of(self, member: Any) -> Any:
        if isinstance(member, Column) and member.fill is not None:
            return member.fill
        return self.fill.get(_filled_name(member)) if isinstance(self.fill, dict) else self.fill


def _filled_name(member: Any) -> str | None:
    """The column of a Stack's member, if a fill applies to it."""
    if isinstance(member, Column | Scale):
        return member.name
    return member if isinstance(member, str) else None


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
