"""How a checkpoint knows its dataset. Stored checkpoints hold what is made here."""

import hashlib
import json
from collections.abc import Container, Mapping
from typing import Any


def signature(*parts: Any) -> int:
    """An int64 digest of JSON values and bytes, which must stay the same in later releases."""
    text = json.dumps(parts, default=lambda data: hashlib.sha256(data).hexdigest())
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8], "little", signed=True)


def signed_attrs(attrs: Mapping[str, Any], released: Container[str]) -> dict[str, Any]:
    """The attrs that format 1 `released`, and those of the later ones that the dataset uses.

    A later attr says "not used" by 0, False, an empty string, or lists of nothing else.
    """
    return {name: value for name, value in attrs.items() if name in released or _is_used(value)}


def _is_used(value: Any) -> bool:
    return any(map(_is_used, value)) if isinstance(value, list | tuple) else bool(value)
