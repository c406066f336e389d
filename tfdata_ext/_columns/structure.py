"""Walks a structure of selectors, as the planner reads it."""

from collections.abc import Callable, Mapping
from typing import Any

from tfdata_ext._columns.selectors import (
    Calendar,
    Category,
    Column,
    Future,
    IsNull,
    Observed,
    Scale,
    Stack,
    Static,
)


def not_a_selector(value: Any) -> TypeError:
    return TypeError(
        "Columns are selected by a name, Column, Category, Scale, Stack or IsNull, or by a "
        f"list, tuple or dict of those, got {value!r:.200}."
    )


def _key_of(selector: Any) -> str:
    if isinstance(selector, Static | Future):
        return _key_of(selector.selector)
    if isinstance(selector, Column | Category | Scale | IsNull):
        return selector.name
    if isinstance(selector, Observed):
        return "observed"
    if isinstance(selector, Calendar):
        return selector.field
    if isinstance(selector, str):
        return selector
    if isinstance(selector, int):
        raise TypeError(f"Columns are selected by name, got the number {selector}. Pass a string.")
    error = ValueError if isinstance(selector, Stack) else TypeError
    raise error(
        f"A list of columns becomes a dict by name, and {selector!r:.200} has no name. "
        "Put it in a dict or a tuple."
    )


def by_key(selectors: list[Any]) -> dict[str, Any]:
    """The dict that a list stands for."""
    keyed = {}
    for selector in selectors:
        key = _key_of(selector)
        if key in keyed:
            raise ValueError(f'"{key}" is twice in a list. Give each a key in a dict.')
        keyed[key] = selector
    return keyed


def map_selectors(function: Callable[[Any], Any], columns: Any) -> Any:
    """A copy of the structure, with `function` applied to each selector that holds no other."""

    def mapped(own: Any) -> Any:
        if own is None:
            return None
        if isinstance(own, str | Column | Category | Scale | IsNull | Observed | Calendar):
            return function(own)
        if isinstance(own, Stack):
            return Stack(map(mapped, own.names), dtype=own.dtype, fill=own.fill)
        if isinstance(own, Static | Future):
            return type(own)(mapped(own.selector))
        if isinstance(own, Mapping):
            return {key: mapped(value) for key, value in own.items()}
        if isinstance(own, tuple):
            return getattr(own, "_make", tuple)(map(mapped, own))
        if isinstance(own, list):
            return list(map(mapped, own))
        if hasattr(own, "tolist"):  # Such as a DataFrame's columns.
            return mapped(own.tolist())
        raise not_a_selector(own)

    return mapped(columns)
