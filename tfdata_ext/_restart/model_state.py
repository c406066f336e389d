"""The variables of a model and its optimizers, and the epoch that its `fit` begins with."""

import contextlib
from typing import Any

import keras
import numpy as np

from tfdata_ext._restart import job

# Keras has no public way to say it. `fit` reads this after on_train_begin.
_FIRST_EPOCH = "_initial_epoch"


def first_epoch(model: keras.Model) -> int | None:
    """What a callback has restored."""
    return getattr(model, _FIRST_EPOCH)


def set_first_epoch(model: keras.Model, epoch: int | None) -> None:
    setattr(model, _FIRST_EPOCH, epoch)


def _optimizers(model: keras.Model) -> list[Any]:
    """The compiled one, and any that a model with its own `train_step` holds."""
    held = [model.optimizer, *(value for _, value in sorted(vars(model).items()))]
    return list({id(own): own for own in held if isinstance(own, keras.Optimizer)}.values())


def _variables(model: keras.Model) -> list[Any]:
    """Unlike `weights`, they hold the state of the layers' seed generators."""
    return [*model.variables, *(own for each in _optimizers(model) for own in each.variables)]


def describe(model: keras.Model) -> dict[str, Any]:
    return {
        "optimizers": [type(own).__name__ for own in _optimizers(model)],
        "own_variables": len(model.variables),
    }


def values(model: keras.Model) -> list[np.ndarray]:
    return [job.whole_value(variable) for variable in _variables(model)]


def build_like(model: keras.Model, stored: dict[str, Any], count: int, data: Any) -> None:
    """Makes the variables that the first step would. There were `count` in all."""
    strategy = getattr(model, "distribute_strategy", None)
    with strategy.scope() if strategy else contextlib.nullcontext():
        if not model.built and len(model.variables) < stored["own_variables"]:
            inputs = keras.utils.unpack_x_y_sample_weight(next(iter(data)))[0]
            model(inputs)
        if model.optimizer and not model.optimizer.built and len(_variables(model)) < count:
            model.optimizer.build(model.trainable_variables)


def difference(model: keras.Model, stored: dict[str, Any], arrays: list[np.ndarray]) -> str | None:
    now, variables = describe(model), _variables(model)
    if now["optimizers"] != stored["optimizers"]:
        before, after = (" and ".join(own["optimizers"]) or "none" for own in (stored, now))
        return f"the optimizer was {before}, and is {after}"
    if now["own_variables"] != stored["own_variables"]:
        return f"the model had {stored['own_variables']} variables, and has {now['own_variables']}"
    for variable, array in zip(variables, arrays, strict=False):
        if (tuple(variable.shape), variable.dtype) != (array.shape, array.dtype.name):
            return (
                f"the variable {variable.path} was {array.dtype.name} of shape {array.shape}, and "
                f"is {variable.dtype} of shape {tuple(variable.shape)}"
            )
    if len(variables) != len(arrays):
        return (
            f"the model and its optimizers had {len(arrays)} variables, and have {len(variables)}, "
            "so other layers are trainable, or an optimizer has yet to be built"
        )
    return None


def assign(model: keras.Model, arrays: list[np.ndarray]) -> None:
    for variable, array in zip(_variables(model), arrays, strict=True):
        variable.assign(array.copy())  # Aligned, and no view that keeps the whole file.
    for layer in model._flatten_layers():
        if isinstance(layer, keras.layers.Normalization) and layer.built:
            layer.finalize_state()  # It computes with constants that it makes from its variables.
