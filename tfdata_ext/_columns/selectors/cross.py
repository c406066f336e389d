"""Cross: one id for a combination of ids."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping, Set
from typing import Any

import numpy as np
import tensorflow as tf

from tfdata_ext._base import checks
from tfdata_ext._columns.leaves import Derivation, Leaf, Output
from tfdata_ext._columns.planner import Planner
from tfdata_ext._columns.requests import Request
from tfdata_ext._columns.selector import Selector, Slot, check_holds_ids
from tfdata_ext._columns.selectors.bucket import Bucket
from tfdata_ext._columns.selectors.calendar import Calendar
from tfdata_ext._columns.selectors.category import Category
from tfdata_ext._columns.serving import Server, Step
from tfdata_ext._columns.structure import key_of
from tfdata_ext._columns.survey import Survey

_NULL = -(2**63)  # As kNullInteger in the kernels.
_OPERAND = Slot(tf.int64, null_id=_NULL)


@dataclasses.dataclass(frozen=True)
class _Crossing(Derivation):
    kind = "cross"
    size: int


def _mixed(words: tf.Tensor) -> tf.Tensor:
    """A step of SplitMix64."""

    def with_shifted(own: tf.Tensor, bits: int) -> tf.Tensor:
        return tf.bitwise.bitwise_xor(own, tf.bitwise.right_shift(own, np.uint64(bits)))

    words += np.uint64(0x9E3779B97F4A7C15)
    words = with_shifted(words, 30) * np.uint64(0xBF58476D1CE4E5B9)
    return with_shifted(with_shifted(words, 27) * np.uint64(0x94D049BB133111EB), 31)


@dataclasses.dataclass
class Cross(Selector):
    """Several ids, hashed into one `int64` from 1 to `size - 1`. It is 0 if any of them is null.

    From `h = 0`, each id in turn gives `h = splitmix64(h + id)`, and the result is
    `1 + h % (size - 1)`. Later releases keep that.

    Args:
        selectors: Two or more of `Category`, `Bucket` and `Calendar`. A name stands for its
            column's values, as `Category(name, [], unknown=2**62)`.
        size: The number of ids, which is an embedding's `input_dim`.

    Example:
        >>> table = pa.table({"city": ["Oslo", "Oslo", None], "age": [20, 30, 20]})
        >>> cross = tfe.Cross(["city", tfe.Bucket("age", [18, 65])], 1000)
        >>> [int(id) for id in tfe.ArrowDataset(table, cross)]
        [154, 154, 0]
    """

    selectors: Iterable[Any]
    size: int

    _learned = ("_named",)
    # What each plain name stands for, with the type that `adapt` saw.
    _named = None  # type: dict[str, Category] | None

    def __post_init__(self) -> None:
        given = self.selectors
        if isinstance(given, str | Set | Mapping) or not isinstance(given, Iterable):
            raise TypeError(f"Cross takes a list of names and selectors, got {given!r:.200}.")
        self.selectors = list(given)
        self.size = checks.integer("The size of a Cross", self.size, minimum=2)
        for own in self.selectors:
            if not isinstance(own, str | Category | Bucket | Calendar):
                raise TypeError(
                    f"Cross takes names, Category, Bucket and Calendar, got {own!r:.200}."
                )
            if isinstance(own, Calendar) and own.cyclic:
                raise ValueError(f"Cross takes ids, and {own!r} gives none. Leave out cyclic=True.")
        if len(self.selectors) < 2:
            raise ValueError(f"Cross needs at least two selectors, got {self.selectors!r:.200}.")

    def _members(self) -> list[Selector]:
        return [self._category(own) if isinstance(own, str) else own for own in self.selectors]

    def _category(self, name: str) -> Category:
        return (self._named or {}).get(name) or Category(name, [], unknown=2**62)

    def _adapted(self, survey: Survey) -> "Cross":
        adapted = self._map(survey.adapted)
        names = [own for own in self.selectors if isinstance(own, str)]
        adapted._named = {name: self._category(name)._adapted(survey) for name in names} or None
        return adapted

    def _key(self) -> str:
        return "_x_".join(map(key_of, self.selectors))

    def _map(self, function: Callable[[Any], Any]) -> "Cross":
        mapped = Cross(list(map(function, self.selectors)), self.size)
        mapped._named = self._named
        return mapped

    def _check_stacked(self, dtype: tf.DType) -> None:
        check_holds_ids(f'Cross "{self._key()}"', self.size, dtype)

    def _plan(self, planner: Planner, slot: Slot | None) -> Output:
        operands = [own._plan(planner, _OPERAND).leaves[0] for own in self._members()]
        if listed := [leaf.label for leaf in operands if leaf.levels]:
            raise ValueError(
                f'Cross takes one value a row, and "{listed[0]}" holds lists. Select it beside '
                "the Cross."
            )
        null = np.int64(_NULL).tobytes()
        leaf = Leaf(
            self._key(),
            (),
            slot.dtype if slot else tf.int64,
            derivation=_Crossing(self.size),
            operands=tuple(dataclasses.replace(own, fill=null) for own in operands),
            null_is_zero=True,
        )
        return Output((leaf,))

    def _serve(self, server: Server, slot: Slot | None) -> Step:
        steps = [own._serve(server, _OPERAND) for own in self._members()]

        def cross(request: Request) -> tf.Tensor:
            hashes, is_null = tf.zeros([], tf.uint64), tf.constant(False)
            for ids in (step(request) for step in steps):
                hashes = _mixed(hashes + tf.bitcast(ids, tf.uint64))
                is_null |= tf.equal(ids, _NULL)
            crossed = 1 + tf.cast(hashes % np.uint64(self.size - 1), tf.int64)
            crossed = tf.where(is_null, tf.zeros_like(crossed), crossed)
            return tf.cast(crossed, slot.dtype if slot else tf.int64)

        return cross
