"""What a selector says of itself, so that its file is all that knows it."""

import copy
import dataclasses
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar

import tensorflow as tf

if TYPE_CHECKING:
    from tfdata_ext._columns.planner import Planner
    from tfdata_ext._columns.serving import Server, Step
    from tfdata_ext._columns.survey import Survey

# By the names that saved columns hold.
SELECTORS: dict[str, type["Selector"]] = {}
# From 2 to this power on, a float may be the rounding of another integer.
EXACT_BITS = {tf.bfloat16: 8, tf.float16: 11, tf.float32: 24, tf.float64: 53}
_DTYPES = frozenset(
    [tf.bool, tf.string, tf.float16, tf.bfloat16, tf.float32, tf.float64]
    + [tf.as_dtype(f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)]
)


@dataclasses.dataclass(frozen=True)
class Slot:
    """What a Stack or a Cross asks of one of its members.

    Attributes:
        null_id: What a null gives in place of an id, whatever the member's own rule is.
    """

    dtype: tf.DType
    fill: Any = None
    null_id: int | None = None


class Selector:
    """Stands for a column's name in `columns`, `inputs` and `labels`.

    A subclass checks its arguments when it is made, and has `_plan` and `_serve`. The other
    methods have defaults. All are private, since users see the subclasses.
    """

    # Attributes that `adapt` sets and that are saved, but are no arguments.
    _learned: ClassVar[tuple[str, ...]] = ()
    # Whether the selectors that it holds are of other rows than its own.
    _holds_other_rows: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        if cls.__module__.startswith("tfdata_ext.") and not cls.__name__.startswith("_"):
            SELECTORS[cls.__name__] = cls

    def _plan(self, planner: "Planner", slot: Slot | None) -> Any:
        """An Output or, with no `slot`, any structure of them."""
        raise NotImplementedError

    def _serve(self, server: "Server", slot: Slot | None) -> "Step":
        """The same in stock ops. In a `slot`, the step may give a list of tensors."""
        raise NotImplementedError

    def _survey(self, survey: "Survey") -> None:
        """Asks `adapt` to read what it lacks."""
        self._map(survey.note)

    def _adapted(self, survey: "Survey") -> "Selector":
        """A copy with what was read."""
        return self._map(survey.adapted)

    def _map(self, function: Callable[[Any], Any]) -> "Selector":
        """A copy, with `function` applied to each structure of selectors that it holds."""
        return copy.copy(self)

    def _key(self) -> str | None:
        """Its key in the dict that a list stands for."""
        return getattr(self, "name", None)

    def _check_stacked(self, dtype: tf.DType) -> None:
        """Raises if a Stack of `dtype` cannot hold it, whatever the table."""

    def _filled_column(self) -> str | None:
        """Its key in a Stack's dict of fills."""
        return None

    def _arguments(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in self._learned}

    def _saved(self) -> dict[str, Any]:
        return self._arguments() | {name: getattr(self, name) for name in self._learned}

    @classmethod
    def _restored(cls, saved: dict[str, Any]) -> "Selector":
        selector = cls(**{name: own for name, own in saved.items() if name not in cls._learned})
        vars(selector).update({name: own for name, own in saved.items() if name in cls._learned})
        return selector


def checked_name(name: Any) -> str:
    if not isinstance(name, str):
        raise TypeError(f"A column's name must be a string, got {name!r:.200}.")
    return str(name)


def checked_dtype(dtype: Any) -> tf.DType:
    dtype = tf.as_dtype(dtype)
    if dtype not in _DTYPES:
        raise ValueError(f"dtype must be bool, string, an integer or a float, got {dtype.name}.")
    return dtype


def check_holds_fractions(selector: Selector, dtype: tf.DType) -> None:
    if not dtype.is_floating:
        raise ValueError(
            f"{selector!r} gives fractions, which a Stack of {dtype.name} cannot hold. Put "
            "it in a Stack of tf.float32."
        )


def check_holds_ids(what: str, size: int, dtype: tf.DType) -> None:
    greatest = 2 ** EXACT_BITS[dtype] if dtype.is_floating else 1 if dtype.is_bool else dtype.max
    if size - 1 > greatest:
        raise ValueError(
            f"{what} has {size} ids, which a Stack of {dtype.name} cannot hold. Pass "
            "dtype=tf.int64."
        )


def unadapted(selector: Any, missing: str) -> ValueError:
    return ValueError(
        f'{type(selector).__name__} "{selector.name}" has no {missing} yet. Call '
        "columns = tfe.adapt(columns, source) on the training data, and use what it returns."
    )


def not_stackable(name: str) -> ValueError:
    return ValueError(
        f'Stack takes columns of single numbers or booleans, and "{name}" is not one. '
        "Select it beside the Stack, in a dict or a tuple."
    )


def only_beside_stack(selector: Selector) -> TypeError:
    return TypeError(
        f"Stack takes selectors of one number a row, got {selector!r:.200}. Select it beside "
        "the Stack, in a dict or a tuple."
    )


def not_served(selector: Selector) -> ValueError:
    return ValueError(
        f"An Encoder works row by row, and {selector!r:.200} needs a time series. Leave it out, "
        "and serve the model with the windows of its latest()."
    )
