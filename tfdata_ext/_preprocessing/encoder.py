"""Encoder: what the kernels do to columns, in stock ops, for serving."""

import functools
from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from tfdata_ext._base import checks
from tfdata_ext._columns.requests import Request
from tfdata_ext._columns.serving import Server
from tfdata_ext._columns.structure import copied
from tfdata_ext._lists.serving import as_one_list
from tfdata_ext._preprocessing.given_columns import as_features, converted
from tfdata_ext._tables.named_tables import Tables


class Encoder(tf.Module):
    """Turns raw columns into the tensors that a dataset gives for `columns`.

    It uses stock TensorFlow ops only, so a SavedModel that holds it loads without this package.

    Args:
        columns: Names and selectors, structured as for `ArrowDataset`, and adapted.
        tables: The tables that Lookups name. It holds their selected columns.
        fill_nulls: As the dataset had it.
        name: The module's name.

    Example:
        >>> encode = tfe.Encoder([tfe.Category("city", ["Lima", "Oslo"]), tfe.Scale("age", 40, 10)])
        >>> inputs = encode({"city": ["Oslo", "Pune"], "age": [50, float("nan")]})
        >>> inputs["city"].numpy().tolist(), inputs["age"].numpy().tolist()
        ([3, 1], [1.0, 0.0])
    """

    def __init__(
        self,
        columns: Any,
        *,
        tables: Mapping[str, Any] | None = None,
        fill_nulls: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(name)
        server = Server(checks.flag("fill_nulls", fill_nulls), Tables(tables))
        # As a function, since a Module would wrap the user's dicts and tuples to track them.
        self._encode = server.serve(copied(columns))
        self._as_one_list = functools.partial(as_one_list, copied(columns))
        self._tables = list(server.resources.values())

    @tf.autograph.experimental.do_not_convert
    def __call__(self, features: Any) -> Any:
        """Encodes a batch.

        Args:
            features: A tensor `[batch, ...]` for each column's name, ragged for lists. NaN is null,
                and so is what is flagged in a pair `(values, is_null)`. A time is an integer in
                the unit and zone that `adapt` saw. It also takes what `adapt` takes: a DataFrame,
                an Arrow table, NumPy times, and lists with None. A `History` takes a dict of
                ragged tensors under its `name`.
        """
        return self._encode(Request(as_features(features), converted))

    @tf.autograph.experimental.do_not_convert
    def as_list(self, features: Any, size: int | None = None) -> Any:
        """Encodes one request's candidates, as the batch of one list that `ListDataset` gives.

        Args:
            features: As for a call, with a row for each candidate, in order. What is the same for
                all, such as a history, may have one row. A `History` ends before the earliest time.
            size: Pads the list to this length, which it may not exceed.

        Example:
            >>> encode = tfe.Encoder((tfe.Static("user"), "price", tfe.Observed()))
            >>> user, price, mask = encode.as_list({"user": [7], "price": [2.0, 5.0]}, size=3)
            >>> user.numpy().tolist(), price.numpy().tolist(), mask.numpy().tolist()
            ([7], [[2.0, 5.0, 0.0]], [[True, True, False]])
        """
        request = Request(as_features(features), converted)
        request.is_list = True
        return self._as_one_list(self._encode(request), checks.optional_integer("size", size))
