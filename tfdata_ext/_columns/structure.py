"""Walks a structure of selectors: tuples, dicts and lists."""

from collections.abc import Callable, Mapping
from typing import Any

from tfdata_ext._columns.selector import SELECTORS, Selector


def not_a_selector(value: Any) -> TypeError:
    return TypeError(
        "Columns are selected by a name, by a selector such as Column, Category or Stack, or by a "
        f"list, tuple or dict of those, got {value!r:.200}."
    )


def as_selector(own: str | Selector) -> Selector:
    return SELECTORS["Column"]._restored({"name": own}) if isinstance(own, str) else own


def key_of(selector: Any) -> str:
    if isinstance(selector, int):
        raise TypeError(f"Columns are selected by name, got the number {selector}. Pass a string.")
    key = selector._key() if isinstance(selector, Selector) else selector
    if isinstance(key, str):
        return key
    error = ValueError if isinstance(selector, Selector) else TypeError
    raise error(
        f"A list of columns becomes a dict by name, and {selector!r:.200} has no name. "
        "Put it in a dict or a tuple."
    )


def by_key(selectors: list[Any]) -> dict[str, Any]:
    """The dict that a list stands for."""
    keyed = {}
    for selector in selectors:
        key = key_of(selector)
        if key in keyed:
            raise ValueError(f'"{key}" is twice in a list. Give each a key in a dict.')
        keyed[key] = selector
    return keyed


def _mapped(function: Callable[[Any], Any], columns: Any, is_element: bool) -> Any:
    def mapped(own: Any) -> Any:
        if own is None and not is_element:
            return None
        if isinstance(own, str | Selector):
            return function(own)
        if isinstance(own, Mapping):
            return {key: mapped(value) for key, value in own.items()}
        if isinstance(own, tuple):
            return getattr(own, "_make", tuple)(map(mapped, own))
        if isinstance(own, list):
            return mapped(by_key(own)) if is_element else list(map(mapped, own))
        if hasattr(own, "tolist"):  # Such as a DataFrame's columns.
            return mapped(own.tolist())
        raise not_a_selector(own)

    return mapped(columns)


def map_selectors(function: Callable[[Selector], Any], columns: Any) -> Any:
    """A copy, with `function` applied to the outermost selectors. Names and None stay."""
    return _mapped(lambda own: own if isinstance(own, str) else function(own), columns, False)


def as_element(function: Callable[[Selector], Any], columns: Any) -> Any:
    """Likewise in the form of an element, where a name is a Column and a list is a dict."""
    return _mapped(lambda own: function(as_selector(own)), columns, True)


def copied(columns: Any) -> Any:
    """Checks the structure, and shares no selector with it."""
    return map_selectors(lambda own: own._map(copied), columns)


def selectors_in(
    columns: Any, is_entered: Callable[[Selector], bool] = lambda _: True
) -> list[Selector]:
    """With those that others hold."""
    found = []

    def visit(selector: Selector) -> Selector:
        found.append(selector)
        if not is_entered(selector):
            return selector
        return selector._map(lambda held: map_selectors(visit, held))

    map_selectors(visit, columns)
    return found
