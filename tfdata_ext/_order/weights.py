"""The weights of a mixture as whole numbers, so that shares are exact."""

import math
import numbers
from collections.abc import Mapping
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np
import tensorflow as tf

# Half of Mixture::kMaxTotalWeight in the kernels, which leaves room for rounding up.
_MAX_TOTAL = 2**61


def whole_weights(weights: Any, keys: list[Any], are_named: bool) -> list[int]:
    """One for each of `keys`, in the given ratios. Checkpoints and backups depend on these."""
    if weights is None:
        return [1] * len(keys)
    given = _by_key(weights, keys, are_named)
    exact = [_exact(f"weights[{key!r}]", weight) for key, weight in zip(keys, given, strict=True)]
    total = sum(exact)
    if not total:
        raise ValueError(f"weights must have one above 0, got {weights!r:.200}.")
    shares = [weight / total for weight in exact]
    scale = min(math.lcm(*(share.denominator for share in shares)), _MAX_TOTAL)
    return [math.ceil(share * scale) for share in shares]


def _by_key(weights: Any, keys: list[Any], are_named: bool) -> list[Any]:
    if are_named:
        if not isinstance(weights, Mapping):
            raise TypeError(f"datasets is a dict, so weights must be one, got {weights!r:.200}.")
        if set(weights) != set(keys):
            raise ValueError(
                f"weights has the keys {list(weights)!r:.200}, but datasets has {keys!r:.200}."
            )
        return [weights[key] for key in keys]
    if tf.is_tensor(weights) and (constant := tf.get_static_value(weights)) is not None:
        weights = constant
    if not isinstance(weights, list | tuple) and not (
        isinstance(weights, np.ndarray) and weights.ndim == 1
    ):
        raise TypeError(f"datasets is a list, so weights must be one, got {weights!r:.200}.")
    if len(weights) != len(keys):
        raise ValueError(
            f"weights needs an entry for each of {len(keys)} datasets, got {weights!r:.200}."
        )
    return list(weights)


def _exact(name: str, weight: Any) -> Fraction:
    if tf.is_tensor(weight) and (constant := tf.get_static_value(weight)) is not None:
        weight = constant[()]
    if isinstance(weight, bool) or not isinstance(weight, numbers.Real | Decimal):
        raise TypeError(f"{name} must be a number, got {weight!r:.200}.")
    try:
        exact = Fraction(str(weight))  # As it prints, so that 0.7 and 0.3 are 7 and 3.
    except ValueError:
        raise ValueError(f"{name} must be finite, got {weight}.") from None
    if exact < 0:
        raise ValueError(f"{name} must be at least 0, got {weight}.")
    return exact
