"""Sequences packed into rows of one length."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tfdata_ext._base import checks, tf_private
from tfdata_ext._base.batch_fusion import FusesBatch
from tfdata_ext._base.native import ops
from tfdata_ext._base.reading import Reading
from tfdata_ext._base.source_state import SourceState
from tfdata_ext._windows.padding import pad_values
from tfdata_ext._windows.windowing import check_dataset, check_size


@dataclasses.dataclass(frozen=True)
class _Packing:
    """The op's attrs."""

    length: int
    split: bool
    open_rows: int
    batch_size: int = 0  # 0 gives single rows.
    drop_short_batch: bool = False

    @classmethod
    def checked(cls, length: Any, split: Any, open_rows: Any) -> "_Packing":
        length = checks.integer("length", length)
        if length > tf.int32.max:
            raise ValueError(f"length must be less than 2**31, got {length}.")
        return cls(length, checks.flag("split", split), checks.integer("open_rows", open_rows))

    @property
    def shape(self) -> list[int | None]:
        if not self.batch_size:
            return [self.length]
        return [self.batch_size if self.drop_short_batch else None, self.length]


def _is_batch(leaf: tf.TypeSpec) -> bool:
    """Whether a leaf is a ragged batch of sequences, and not a single one."""
    if not isinstance(leaf, tf.TensorSpec | tf.RaggedTensorSpec) or leaf.dtype == tf.variant:
        raise TypeError(f"pack needs dense or ragged tensors, but the input has a {leaf}.")
    ragged_rank = leaf.ragged_rank if isinstance(leaf, tf.RaggedTensorSpec) else 0
    if ragged_rank <= 1 and leaf.shape.rank in (None, ragged_rank + 1):
        return ragged_rank == 1
    advice = {
        0: "Leave out what has one value for a whole sequence, or repeat it for each token.",
        2: "Padding would be packed as tokens. Batch without it, or make the batch ragged.",
    }.get(leaf.shape.rank, "Give each token one value in each tensor.")
    raise ValueError(
        "pack needs a sequence of rank 1 or a ragged batch of them, but the input has a "
        f"{leaf} of rank {leaf.shape.rank}. {advice}"
    )


class PackDataset(FusesBatch, tf_private.Transformation):
    """The sequences of `input_dataset` in rows of `length`. See `pack` for the arguments.

    Example:
        >>> sequences = tf.data.Dataset.from_tensors(tf.ragged.constant([[7, 8], [9]]))
        >>> [row["values"].numpy().tolist() for row in tfe.PackDataset(sequences, 4)]
        [[7, 8, 9, 0]]
    """

    def __init__(
        self,
        input_dataset: tf.data.Dataset,
        length: int,
        *,
        split: bool = True,
        pad_value: Any = 0,
        open_rows: int = 32,
        name: str | None = None,
    ) -> None:
        check_dataset(input_dataset)
        packing = _Packing.checked(length, split, open_rows)
        spec = input_dataset.element_spec
        if len({_is_batch(leaf) for leaf in tf_private.nest.flatten(spec)}) != 1:
            raise ValueError(
                "pack needs single sequences or ragged batches of them, and not both, but the "
                f"input is {spec}. A dense tensor counts as one sequence."
            )
        pads = pad_values(pad_value, spec)
        self._build(input_dataset, packing, pads, SourceState(Reading()), name)

    def _build(
        self,
        sequences: tf.data.Dataset,
        packing: _Packing,
        pads: tuple[tf.Tensor, ...],
        state: SourceState,
        name: str | None,
    ) -> None:
        self._packing, self._pads, self._state = packing, pads, state
        numbers = tf.TensorSpec(packing.shape, tf.int32)
        values = tf_private.nest.map_structure(
            lambda leaf: tf.TensorSpec(packing.shape, leaf.dtype), sequences.element_spec
        )
        op = functools.partial(
            ops.ext_pack_dataset,
            state=state.tensor(),
            pad_values=pads,
            **dataclasses.asdict(packing),
        )
        spec = {"values": values, "segment_ids": numbers, "positions": numbers}
        super().__init__(sequences, op, spec, name)
        tf_private.mark_batched(self, packing.batch_size or None)

    def _batched(self, batch_size: int, drop_remainder: bool, name: str | None) -> Any:
        if self._packing.batch_size:
            return None
        packing = dataclasses.replace(
            self._packing, batch_size=batch_size, drop_short_batch=drop_remainder
        )
        fused = object.__new__(PackDataset)
        fused._build(self._upstream, packing, self._pads, self._state, name or self._name)
        return fused

    def seek(self, batch: int = 0) -> None:
        """Has the next iterator that is read pack from the start, and drop `batch` elements.

        It holds for datasets made from this one too. This package's sources in the input go back
        to their first epoch. With Keras's `fit`, use `tfdata_ext.callbacks.Resume` instead.

        Example:
            >>> rows = tf.data.Dataset.from_tensors([1, 2, 3, 4, 5]).apply(tfe.pack(2))
            >>> rows.seek(batch=1)
            >>> [row["values"].numpy().tolist() for row in rows]
            [[3, 4], [5, 0]]
        """
        rows = checks.integer("batch", batch, 0) * (self._packing.batch_size or 1)
        for dataset in tf_private.ancestors(self):
            if hasattr(dataset, "seek"):
                dataset.seek()
        self._state.seek(0, min(rows, checks.INT64_MAX))


def pack(
    length: int,
    *,
    split: bool = True,
    pad_value: Any = 0,
    open_rows: int = 32,
    name: str | None = None,
) -> Callable[[tf.data.Dataset], PackDataset]:
    """Packs sequences into rows of `length` tokens, so that little of a batch is padding.

    An input element is one sequence or a ragged batch of them, or a tuple or dict of those whose
    lengths agree. Empty sequences are skipped. A following `batch` runs in the same kernel.

    An output element is a dict. `"values"` has the input's structure. `"segment_ids"` is 1 for a
    row's first sequence, 2 for its second, and 0 for padding. `"positions"` counts from 0 in each
    segment, and is 0 for padding.

    Args:
        length: The tokens in a row.
        split: Whether a sequence that does not fit goes on in the next row, as a new segment. Only
            the last row is then padded. Otherwise sequences stay whole, and one that is longer
            than `length` is a `tf.errors.InvalidArgumentError`.
        pad_value: A scalar, or a tuple or dict of them like the input's elements.
        open_rows: With `split=False`, a sequence goes into the first of this many rows that has
            room. When none has, the fullest is sent on. More rows leave less padding.
        name: A name for the operation.

    Returns:
        A function for `tf.data.Dataset.apply`.

    Example:
        >>> sequences = tf.data.Dataset.from_tensors(tf.ragged.constant([[1, 2, 3], [4, 5, 6]]))
        >>> for row in sequences.apply(tfe.pack(4)):
        ...     print(row["values"].numpy(), row["segment_ids"].numpy(), row["positions"].numpy())
        [1 2 3 4] [1 1 1 2] [0 1 2 0]
        [5 6 0 0] [1 1 0 0] [0 1 0 0]
    """
    check_size("pack", length, "length")
    _Packing.checked(length, split, open_rows)
    return lambda dataset: PackDataset(
        dataset, length, split=split, pad_value=pad_value, open_rows=open_rows, name=name
    )
