"""The steps of a pipeline whose place in the data follows from a count of elements."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import tensorflow as tf

from tfdata_ext._base import tf_private
from tfdata_ext._base.source_state import SourceState
from tfdata_ext._order.row_forms import Padding


@dataclasses.dataclass(frozen=True)
class Place:
    """Where the next iterator that is read of a source, `pack` or `mix` is to begin."""

    step: "Seekable"
    epoch: int
    skipped: int

    def seek(self) -> None:
        self.step.state.seek(self.epoch, self.skipped)


@dataclasses.dataclass(frozen=True)
class Blocks:
    """A step's elements, as `mix` fetches them to fill a batch."""

    dataset: tf.data.Dataset
    # Whether `dataset` gives many at once.
    are_batches: bool
    # How a batch of each tensor is padded.
    paddings: list[Padding | None]


class Step:
    """A dataset in a pipeline. As it stands, it gives one element for each of its input's.

    Attributes:
        name: What a backup knows it by. Empty if it has no bearing on the order.
        length: The elements in one pass. None if it is endless, or only reading can tell.
        obstacle: Why it can only be followed through a whole pass, and no `repeat`.
    """

    name = ""
    length: int | None
    obstacle: str | None

    def __init__(self, dataset: tf.data.Dataset, inputs: list["Step"]) -> None:
        self.dataset, self.inputs = dataset, inputs
        self.length = inputs[0].length if inputs else None
        self.is_endless: bool = bool(inputs) and all(own.is_endless for own in inputs)
        self.is_batched: bool = any(own.is_batched for own in inputs)
        self.obstacle = next((own.obstacle for own in inputs if own.obstacle), None)

    def places(self, passes: int, elements: int) -> list[Place]:
        """After so many whole passes, and then `elements`, which run on into later passes."""
        return self.inputs[0].places(passes, elements)

    def count(self, limit: int) -> int:
        """The elements in one pass, up to `limit`. Text is read to find out."""
        if self.is_endless:
            return limit
        return self._read_count(limit) if self.length is None else min(self.length, limit)

    def _read_count(self, limit: int) -> int:
        return min(own.count(limit) for own in self.inputs)

    def in_blocks(self, rows: int) -> Blocks:
        """The same elements in the same order, `rows` at a time if that can be done."""
        return Blocks(self.dataset, False, [None] * len(tf_private.flat_specs(self.dataset)))

    def made_again(self) -> tf.data.Dataset:
        """As if the program had made it a second time, sources and all. Or else the same one."""
        return self.dataset

    @property
    def is_plain_text(self) -> bool:
        """Whether it is text as the source gives it, which can only seek by reading."""
        return False

    def all_steps(self) -> Iterator["Step"]:
        yield self
        for own in self.inputs:
            yield from own.all_steps()

    def outline(self) -> str:
        """Such as "repeat(zip(table, text))". Backups hold it."""
        inputs = ", ".join(own.outline() for own in self.inputs)
        return f"{self.name}({inputs})" if self.name and inputs else self.name or inputs

    def _within_pass(self, passes: int, elements: int) -> tuple[int, int]:
        if elements == 0:
            return passes, 0
        later, elements = divmod(elements, self.count(elements + 1) or 1)
        return passes + later, elements

    def check_no_obstacle(self, what: str) -> None:
        if self.obstacle:
            raise ValueError(f"{what} cannot be followed exactly after {self.obstacle}")


class Seekable(Step):
    """One of this package's datasets that keeps a place."""

    state: SourceState


class Map(Step):
    def made_again(self) -> tf.data.Dataset:
        return self.inputs[0].made_again().map(tf_private.mapped_function(self.dataset))


class Unchanged(Step):
    """`prefetch` and `with_options`, which hand on the very same elements."""

    def made_again(self) -> tf.data.Dataset:
        return self.inputs[0].made_again().with_options(tf_private.options_of(self.dataset))

    def in_blocks(self, rows: int) -> Blocks:
        blocks = self.inputs[0].in_blocks(rows)
        if not blocks.are_batches:
            return dataclasses.replace(blocks, dataset=self.dataset)
        options = tf_private.options_of(self.dataset)
        return dataclasses.replace(blocks, dataset=blocks.dataset.with_options(options))

    @property
    def is_plain_text(self) -> bool:
        return self.inputs[0].is_plain_text


class Repeat(Unchanged):
    def __init__(self, dataset: tf.data.Dataset, inputs: list[Step], times: int) -> None:
        super().__init__(dataset, inputs)
        inputs[0].check_no_obstacle("A repeat")
        self.times = times
        self.name = "repeat" if times < 0 else f"repeat[{times}]"
        if times == 0 or self.length == 0:
            self.length, self.is_endless = 0, False
        elif times < 0:
            self.length, self.is_endless = None, True
        elif self.length is not None:
            self.length *= times

    def places(self, passes: int, elements: int) -> list[Place]:
        return self.inputs[0].places(passes * max(self.times, 1), elements)

    def made_again(self) -> tf.data.Dataset:
        return super().made_again().repeat(self.times)

    def _read_count(self, limit: int) -> int:
        return min(self.inputs[0].count(limit) * self.times, limit)


def _counted_repeat_in(step: Step, later: str) -> str | None:
    """A `repeat(k)` counts k more passes from where it is sought, so it then ends too late."""
    if step.is_endless or not any(
        isinstance(own, Repeat) and own.times > 1 for own in step.all_steps()
    ):
        return None
    return f"a {later} of a repeat with a count. Put repeat after {later}, or leave its count out."


class Batch(Step):
    def __init__(
        self, dataset: tf.data.Dataset, inputs: list[Step], size: int, drops_remainder: bool
    ) -> None:
        super().__init__(dataset, inputs)
        self.size, self.drops_remainder, self.is_batched = size, drops_remainder, True
        self.name = "batch[drop_remainder]" if drops_remainder else "batch"
        self.obstacle = self.obstacle or _counted_repeat_in(inputs[0], "batch")
        if self.length is not None:
            self.length = self._batches_in(self.length)

    def places(self, passes: int, elements: int) -> list[Place]:
        passes, elements = self._within_pass(passes, elements)
        return self.inputs[0].places(passes, elements * self.size)

    def _batches_in(self, elements: int) -> int:
        return elements // self.size if self.drops_remainder else -(-elements // self.size)

    def _read_count(self, limit: int) -> int:
        return self._batches_in(self.inputs[0].count(limit * self.size))


class Zip(Step):
    name = "zip"

    def __init__(self, dataset: tf.data.Dataset, inputs: list[Step]) -> None:
        super().__init__(dataset, inputs)
        ending = [own for own in inputs if not own.is_endless]
        lengths: list[Any] = [own.length for own in ending]
        self.length = None if None in lengths else min(lengths, default=None)
        for own in ending:
            self.obstacle = self.obstacle or _counted_repeat_in(own, "zip")
        if 0 < len(ending) < len(inputs):
            self.obstacle = (
                "a zip of a dataset that ends with one that does not. Repeat every input of zip."
            )

    def places(self, passes: int, elements: int) -> list[Place]:
        passes, elements = self._within_pass(passes, elements)
        places = []
        for own in self.inputs:
            if own.is_endless and not self.is_endless and passes:
                places += own.places(0, passes * self.count(2**62) + elements)
            else:
                places += own.places(passes, elements)
        return places

    def in_blocks(self, rows: int) -> Blocks:
        blocks = [own.in_blocks(rows) for own in self.inputs]
        paddings = [padding for own in blocks for padding in own.paddings]
        return Blocks(self.dataset, False, paddings)
