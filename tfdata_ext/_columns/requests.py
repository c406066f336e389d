"""What an Encoder is called with."""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from tfdata_ext._columns.raw_columns import RawColumn


class Request:
    """A batch of raw columns by name."""

    def __init__(self, features: Mapping[str, Any]) -> None:
        self._features = features
        self._read: dict[str, RawColumn] = {}

    def given(self, name: str) -> Any:
        """What was given for a column. "a.b" may also be `features["a"]["b"]`."""
        return _find(self._features, name)

    def raw(self, name: str) -> RawColumn:
        if name not in self._read:
            self._read[name] = RawColumn.of(name, self.given(name))
        return self._read[name]

    def members(self, name: str) -> Any:
        """A RawColumn or, for a struct, dicts of them."""
        given = self.given(name)
        if isinstance(given, Mapping):
            return {key: self.members(f"{name}.{key}") for key in given}
        return self.raw(name)

    def row_count(self) -> tf.Tensor:
        if not self._features:
            raise ValueError("The Encoder needs a column, to know the number of rows. It got none.")
        first = self.members(next(iter(self._read or self._features)))
        return tf.nest.flatten(first)[0].row_count()


def _find(features: Mapping[str, Any], name: str) -> Any:
    if name in features:
        return features[name]
    for key, members in features.items():
        if isinstance(members, Mapping) and name.startswith(f"{key}."):
            return _find(members, name.removeprefix(f"{key}."))
    raise ValueError(f'The Encoder needs the column "{name}", and got {list(features)!s:.500}.')
