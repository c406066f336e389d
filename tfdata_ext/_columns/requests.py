"""What an Encoder is called with."""

import contextlib
from collections.abc import Callable, Mapping
from typing import Any

import tensorflow as tf

from tfdata_ext._columns.raw_columns import NoTensorError, RawColumn


class Request:
    """A batch of raw columns by name.

    Attributes:
        is_observed: For the rows that a Lookup or a History has found: whether each is there.
        ages: For a History's: those of its events, if the request has times.
        is_list: Whether its rows are those of one list.
    """

    is_observed: tf.Tensor | None = None
    ages: tf.Tensor | None = None
    is_list = False

    def __init__(self, features: Mapping[str, Any], convert: Callable[[str, Any], Any]) -> None:
        """`convert` takes a name and values that are no tensor, and gives what `members` does."""
        self._features, self._convert = features, convert
        self._read: dict[str, Any] = {}

    def nested(
        self, features: Mapping[str, Any], is_observed: Any = None, ages: Any = None
    ) -> "Request":
        """Of other columns, which may be RawColumns."""
        nested = Request(features, self._convert)
        nested.is_observed, nested.ages = is_observed, ages
        return nested

    def has(self, name: str) -> bool:
        try:
            self.given(name)
        except ValueError:
            return False
        return True

    def given(self, name: str) -> Any:
        """What was given for a column. "a.b" may also be a member of "a"."""
        features, rest = self._features, name
        while rest not in features:
            prefix = name.removesuffix(rest)
            outer = (prefix + key for key in features if rest.startswith(f"{key}."))
            structs = ((own, self._struct(own)) for own in outer)
            struct, members = next((own for own in structs if own[1] is not None), ("", None))
            if members is None:
                raise ValueError(
                    f'The Encoder needs the column "{rest}", and got {list(features)!s:.500}.'
                )
            features, rest = members, name.removeprefix(f"{struct}.")
        return features[rest]

    def _struct(self, name: str) -> Mapping[str, Any] | None:
        given = self.given(name)
        members = given if isinstance(given, Mapping) else self.members(name)
        return members if isinstance(members, Mapping) else None

    def members(self, name: str) -> Any:
        """A RawColumn or, for a struct, dicts of them."""
        if name not in self._read:
            self._read[name] = self._members_of(name, self.given(name))
        return self._read[name]

    def _members_of(self, name: str, given: Any) -> Any:
        if isinstance(given, Mapping):
            return {key: self._members_of(f"{name}.{key}", own) for key, own in given.items()}
        if isinstance(given, tuple) or tf.is_tensor(given):
            return RawColumn.of(name, given)
        # NumPy would make floats of Arrow's and pandas' integers with nulls, and lose their zones.
        if type(given).__module__.partition(".")[0] not in ("pyarrow", "pandas", "polars"):
            with contextlib.suppress(NoTensorError):
                return RawColumn.of(name, given)
        return self._convert(name, given)

    def raw(self, name: str) -> RawColumn:
        raw = self.members(name)
        if isinstance(raw, Mapping):
            members = [f"{name}.{key}" for key in raw]
            raise TypeError(
                f'Column "{name}" is a struct. Select one of its members: {members!s:.500}.'
            )
        return raw

    def row_count(self) -> tf.Tensor:
        if not self._features:
            raise ValueError("The Encoder needs a column, to know the number of rows. It got none.")
        first = self.members(next(iter(self._read or self._features)))
        return tf.nest.flatten(first)[0].row_count()
