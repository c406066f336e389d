"""Datasets mixed by weight."""

import dataclasses
import functools
import math
from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from tfdata_ext._base import checks, tf_private
from tfdata_ext._base.batch_fusion import FusesBatch
from tfdata_ext._base.eager import eagerly
from tfdata_ext._base.native import ops
from tfdata_ext._base.reading import Reading
from tfdata_ext._base.source_state import SourceState
from tfdata_ext._order.row_forms import Padding, RowForm, can_batch, form_attrs
from tfdata_ext._order.sources import Source
from tfdata_ext._order.steps import Blocks, Place, Seekable, Step, Zip
from tfdata_ext._order.walk import check_each_is_read_once, follow, read_twice
from tfdata_ext._order.weights import whole_weights

_MAX_POSITION = 2**62 - 1
# An input is fetched for this many batches at a time, since a fetch costs something per tensor.
_BATCHES_IN_A_BLOCK = 4
_MIN_BLOCK_ROWS = 16


@dataclasses.dataclass(frozen=True)
class _Mixture:
    """The inputs that have a weight above 0, and the place that they are mixed from."""

    inputs: list[Step]
    labels: list[str]
    weights: list[int]
    state: SourceState

    def blocks(self, batch_size: int) -> list[Blocks]:
        rows = batch_size * _BATCHES_IN_A_BLOCK / sum(self.weights)
        # No more than one batch, so that a block fits wherever a batch does.
        return [
            step.in_blocks(min(max(math.ceil(rows * weight), _MIN_BLOCK_ROWS), batch_size))
            for step, weight in zip(self.inputs, self.weights, strict=True)
        ]

    def paddings(self, blocks: list[Blocks]) -> list[Padding | None]:
        for label, own in zip(self.labels, blocks, strict=True):
            if own.paddings != blocks[0].paddings:
                raise ValueError(
                    f"{label} and {self.labels[0]} pad in different ways, so their rows cannot "
                    "share a batch. Give them the same pad and pad_to_multiple, and put any map "
                    "after mix."
                )
        return blocks[0].paddings


class _Mixed(Seekable):
    def __init__(self, dataset: "MixDataset", mixture: _Mixture, batch_size: int | None) -> None:
        super().__init__(dataset, mixture.inputs)
        self._mixture, self.state, self._rows = mixture, mixture.state, batch_size or 1
        self.length, self.is_endless = None, True
        self.is_batched = self.is_batched or batch_size is not None
        self.name = f"mix[{':'.join(map(str, mixture.weights))}, batch_size={batch_size or 0}]"

    def places(self, passes: int, elements: int) -> list[Place]:
        position = elements * self._rows
        if position > _MAX_POSITION:
            raise ValueError(f"seek reaches element {position}, and the last is 2**62 - 1.")
        with eagerly():
            counts = ops.ext_mix_counts(self._mixture.weights, position).numpy().tolist()
        places = [Place(self, 0, position)]
        for step, count in zip(self.inputs, counts, strict=True):
            places += step.places(0, 0 if step.is_plain_text else count)
        return places

    def made_again(self) -> tf.data.Dataset:
        if self.dataset._is_batching:
            return self.dataset
        return MixDataset([own.made_again() for own in self.inputs], self._mixture.weights)

    def in_blocks(self, rows: int) -> Blocks:
        if self.is_batched:
            return super().in_blocks(rows)
        blocks = self._mixture.blocks(rows)
        ragged = [dataclasses.replace(own, paddings=[None] * len(own.paddings)) for own in blocks]
        dataset = object.__new__(MixDataset)
        dataset._build(self._mixture, rows, None, ragged, name=None)
        return Blocks(dataset, True, self._mixture.paddings(blocks))


class MixDataset(FusesBatch, tf_private.Combination):
    """The elements of `datasets` in fixed shares, without end. See `mix` for the arguments.

    Example:
        >>> ones, twos = (tfe.ArrowDataset({"x": [x]}, "x") for x in (1, 2))
        >>> [int(x) for x in tfe.MixDataset([ones, twos]).take(4)]
        [1, 2, 1, 2]
    """

    @tf.autograph.experimental.do_not_convert
    def __init__(
        self,
        datasets: Any,
        weights: Any = None,
        *,
        batch_size: int | None = None,
        name: str | None = None,
    ) -> None:
        size = checks.optional_integer("batch_size", batch_size)
        if size and size > tf.int32.max:
            raise ValueError(f"batch_size must be less than 2**31, got {size}.")
        steps = _checked_inputs(datasets, are_rows=size is not None)
        whole = whole_weights(weights, list(steps), are_named=isinstance(datasets, Mapping))
        used = [key for key, weight in zip(steps, whole, strict=True) if weight]
        mixture = _Mixture(
            [steps[key] for key in used],
            [f"datasets[{key!r}]" for key in used],
            [weight for weight in whole if weight],
            SourceState(Reading()),
        )
        self._build(mixture, size, size, mixture.blocks(size) if size else [], name)
        check_each_is_read_once(self._mixing_step, "mix")

    def _build(
        self,
        mixture: _Mixture,
        batch_size: int | None,
        static_size: int | None,
        blocks: list[Blocks],
        name: str | None,
    ) -> None:
        self._mixture, self._is_batching = mixture, batch_size is not None
        inputs = [step.dataset for step in mixture.inputs]
        spec, forms = inputs[0].element_spec, []
        if blocks:
            forms = list(
                map(RowForm.of, tf_private.flat_specs(inputs[0]), mixture.paddings(blocks))
            )
            specs = [form.batch_spec(static_size) for form in forms]
            spec = tf_private.nest.pack_sequence_as(spec, specs)
            inputs = [own.dataset for own in blocks]
        op = functools.partial(
            ops.ext_mix_dataset,
            state=mixture.state.tensor(),
            weights=mixture.weights,
            labels=mixture.labels,
            gives_batches=[own.are_batches for own in blocks] or [False] * len(inputs),
            starts_at_zero=[step.is_plain_text for step in mixture.inputs],
            batch_size=batch_size or 0,
            **form_attrs(forms),
        )
        super().__init__([own.repeat() for own in inputs], op, spec, name)
        self._mixing_step = _Mixed(self, mixture, batch_size)
        tf_private.mark_batched(self, batch_size)

    def _batched(self, batch_size: int, drop_remainder: bool, name: str | None) -> Any:
        rows = tf_private.flat_specs(self)
        if self._is_batching or batch_size > tf.int32.max or not all(map(can_batch, rows)):
            return None
        fused = object.__new__(MixDataset)
        static_size, blocks = (
            batch_size if drop_remainder else None,
            self._mixture.blocks(batch_size),
        )
        fused._build(self._mixture, batch_size, static_size, blocks, name or self._name)
        return fused

    def seek(self, batch: int = 0) -> None:
        """Has the next iterator that is read begin after `batch` elements.

        It holds for datasets made from this one too. Each input's place follows by arithmetic, and
        that input seeks in its own way. With Keras's `fit`, use `tfdata_ext.callbacks.Resume`.

        Example:
            >>> few, many = (tfe.ArrowDataset({"x": x}, "x") for x in ([-1, -2], np.arange(10)))
            >>> batches = tfe.mix([few, many], [1, 3], batch_size=4)
            >>> batches.seek(batch=10**12 + 1)
            >>> next(iter(batches)).numpy().tolist()
            [3, -2, 4, 5]
        """
        for place in self._mixing_step.places(0, checks.integer("batch", batch, 0)):
            place.seek()


def _checked_inputs(datasets: Any, are_rows: bool) -> dict[Any, Step]:
    if not isinstance(datasets, Mapping | list | tuple):
        raise TypeError(f"datasets must be a list or a dict of datasets, got {datasets!r:.200}.")
    if not datasets:
        raise ValueError(f"datasets must hold a dataset, got {datasets!r}.")
    steps: dict[Any, Step] = {}
    for key, dataset in datasets.items() if isinstance(datasets, Mapping) else enumerate(datasets):
        label = f"datasets[{key!r}]"
        if not isinstance(dataset, tf.data.Dataset):
            raise TypeError(f"{label} must be a tf.data.Dataset, got {dataset!r:.200}.")
        if tf.get_static_value(dataset.cardinality()) == 0 or _is_empty(
            step := follow(dataset, "mix")
        ):
            raise ValueError(f"{label} is empty, so it cannot give its share. Leave it out.")
        step.check_no_obstacle(label)
        if are_rows and step.is_batched:
            raise ValueError(
                f"With batch_size, the inputs must be unbatched, but {label} gives batches. Leave "
                "out its batch_size, or that of mix."
            )
        first_key, first = next(iter(steps.items()), (key, step))
        if dataset.element_spec != first.dataset.element_spec:
            raise ValueError(
                f"The inputs of mix must have one element_spec, but {label} has "
                f"{dataset.element_spec}, and datasets[{first_key!r}] has "
                f"{first.dataset.element_spec}. Select the same columns, with the same dtype."
            )
        steps[key] = follow(step.made_again(), "mix") if read_twice(*steps.values(), step) else step
    return steps


def _is_empty(step: Step) -> bool:
    if isinstance(step, Source):
        return step.is_empty()
    if step.length is not None or isinstance(step, _Mixed) or not step.inputs:
        return step.length == 0
    return (any if isinstance(step, Zip) else all)(map(_is_empty, step.inputs))


@tf.autograph.experimental.do_not_convert
def mix(
    datasets: Any, weights: Any = None, *, batch_size: int | None = None, name: str | None = None
) -> MixDataset:
    """Mixes datasets in fixed shares, without end. One that ends goes on with its next epoch.

    No chance is involved. After any n elements, each input has given its share of n to within one
    for up to three inputs, and within two for any number. The mixture can seek, and
    `tfdata_ext.callbacks.Resume` follows it.

    Args:
        datasets: A list or a dict of anything that `Resume` can follow, all with one
            `element_spec`. For packed rows, `repeat()` goes before `pack`.
        weights: A list or a dict like `datasets`. They need not sum to 1, and default to equal.
        batch_size: Makes batches of unbatched inputs, each with its share of rows from each input.
            Lists are ragged or padded as the sources' own `batch_size` has them. With None, the
            inputs' elements alternate as they are.
        name: A name for the operation.

    Raises:
        ValueError: An input is empty, cannot be followed, or has another `element_spec`.

    Example:
        >>> import pyarrow.compute as pc
        >>> table = pa.table({"y": [0] * 99 + [1]})
        >>> classes = [tfe.ArrowDataset(table, "y", filter=pc.field("y") == y) for y in (0, 1)]
        >>> next(iter(tfe.mix(classes, [3, 1], batch_size=8))).numpy().tolist()
        [0, 0, 1, 0, 0, 0, 1, 0]
    """
    return MixDataset(datasets, weights, batch_size=batch_size, name=name)
