"""Makes the text op from arguments that have been checked."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tfdata_ext._base import tf_private
from tfdata_ext._base.checks import INT64_MAX
from tfdata_ext._base.native import ops
from tfdata_ext._base.reading import Reading
from tfdata_ext._base.signature import signature, signed_attrs
from tfdata_ext._base.source_state import SourceState
from tfdata_ext._text.files import TextFile

_FORMAT_1_ATTRS = (
    "encoding",
    "part_per_file",
    "shard_count",
    "shard_index",
    "delimiter",
    "max_length",
    "truncate",
    "skip_blank",
    "add_bos",
    "add_eos",
    "shuffle_buffer_size",
    "bucket_boundaries",
    "batch_sizes",
    "drop_remainder",
    "batched",
    "pad_to_multiple",
)


@dataclasses.dataclass(frozen=True)
class Side:
    """One language of parallel text. Other text has a single side."""

    files: Sequence[TextFile]
    vocabulary: Sequence[bytes] = ()  # The tokens by id, or none to keep text.

    def signature_parts(self) -> list[Any]:
        tokens = b"".join(b"%d:%s" % (len(token), token) for token in self.vocabulary)
        return [[file.signature_parts() for file in self.files], tokens]


@dataclasses.dataclass(frozen=True)
class Batching:
    """How lines become elements. Without `sizes`, one for each bucket, they stay single."""

    sizes: tuple[int, ...] = ()
    boundaries: tuple[int, ...] = ()
    drop_remainder: bool = False
    pad_to_multiple: int = 0  # 0 for no padding.

    @property
    def static_size(self) -> int | None:
        return self.sizes[0] if self.drop_remainder and len(set(self.sizes)) == 1 else None

    def spec(self, dtype: tf.DType) -> tf.TypeSpec:
        if not self.sizes:
            return tf.TensorSpec([None], dtype)
        if self.pad_to_multiple:
            return tf.TensorSpec([self.static_size, None], dtype)
        return tf.RaggedTensorSpec([self.static_size, None], dtype, ragged_rank=1)


@dataclasses.dataclass(frozen=True)
class TextPlan:
    """Which lines there are, and their tokens."""

    sides: Sequence[Side]
    keys: Sequence[Any] | None = None  # Of parallel text, sorted as tf.data flattens a dict.
    part_per_file: bool = True
    encoding: str = "UTF-8"
    newline: str = ""  # "\n" if a CR alone ends no line.
    delimiter: bytes = b""
    max_length: int = INT64_MAX
    truncate: bool = False
    skip_blank: bool = False
    add_bos: bool = False
    add_eos: bool = False
    reading: Reading = dataclasses.field(default_factory=Reading)
    shuffle_buffer_size: int = 0  # 0 keeps the order of the files.
    # The shard that owns each file's first line, with which a shard can shuffle its files.
    first_shards: tuple[int, ...] = ()


class TextKernelDataset(tf_private.Source):
    """The op itself."""

    def __init__(
        self,
        plan: TextPlan,
        batching: Batching,
        name: str | None = None,
        state: SourceState | None = None,
    ) -> None:
        specs = [batching.spec(tf.int64 if side.vocabulary else tf.string) for side in plan.sides]
        spec = specs[0] if plan.keys is None else dict(zip(plan.keys, specs, strict=True))
        attrs = {
            "encoding": plan.encoding,
            "part_per_file": plan.part_per_file,
            "shard_count": plan.reading.shard_count,
            "shard_index": plan.reading.shard_index,
            "delimiter": plan.delimiter,
            "max_length": plan.max_length,
            "truncate": plan.truncate,
            "skip_blank": plan.skip_blank,
            "add_bos": plan.add_bos,
            "add_eos": plan.add_eos,
            "shuffle_buffer_size": plan.shuffle_buffer_size,
            "bucket_boundaries": list(batching.boundaries),
            "batch_sizes": list(batching.sizes or [1]),
            "drop_remainder": batching.drop_remainder,
            "batched": bool(batching.sizes),
            "pad_to_multiple": batching.pad_to_multiple,
            "newline": plan.newline,
        }
        sides = [side.signature_parts() for side in plan.sides]
        signed = sorted(signed_attrs(attrs, _FORMAT_1_ATTRS).items())
        fingerprint = signature(signed, plan.reading.signature_parts(), sides)
        paths = [file.location.for_kernel for side in plan.sides for file in side.files]
        self.state = state or SourceState(plan.reading, paths=paths)
        with tf.device("CPU"):
            op = functools.partial(
                ops.ext_tokenized_text_dataset,
                self.state.tensor(),
                [
                    _strings([file.location.for_kernel for file in side.files])
                    for side in plan.sides
                ],
                [_strings([file.compression for file in side.files]) for side in plan.sides],
                [_strings(side.vocabulary) for side in plan.sides],
                fingerprint=fingerprint,
                first_shards=plan.first_shards,  # They follow from what is signed.
                **attrs,
            )
            super().__init__(op, spec, name, is_sharded=plan.reading.has_shard)


class PlannedText(tf_private.Alias):
    """A dataset of text that keeps its plan, so that its lines can be read in another way."""

    def __init__(self, plan: TextPlan, dataset: tf.data.Dataset, name: str | None) -> None:
        self._plan = plan
        super().__init__(dataset, name)

    def _in_blocks(self, lines: int) -> TextKernelDataset:
        """The same lines, unshuffled. Reading them takes none of this dataset's epochs."""
        in_order = dataclasses.replace(self._plan, shuffle_buffer_size=0)
        return TextKernelDataset(in_order, Batching(sizes=(lines,)))


def _strings(values: Sequence[str | bytes]) -> tf.Tensor:
    return tf.constant(values, tf.string)
