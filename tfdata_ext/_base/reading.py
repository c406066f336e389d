"""The arguments that all sources share."""

import dataclasses
from typing import Any

from tfdata_ext._base.checks import INT64_MAX, flag, integer, optional_integer, pair


@dataclasses.dataclass(frozen=True)
class Reading:
    """How a source is batched, shuffled and sharded."""

    batch_size: int | None = None
    drop_remainder: bool = False
    shuffle: bool = False
    seed: int | None = None
    shard_count: int = 1
    shard_index: int = 0

    @classmethod
    def checked(
        cls, batch_size: Any, drop_remainder: Any, shuffle: Any, seed: Any, shard: Any
    ) -> "Reading":
        count, index = (1, 0) if shard is None else pair("shard", shard, "(count, index)")
        count = integer(f"The count in shard={shard!r}", count)
        index = integer(f"The index in shard={shard!r}", index, minimum=0)
        if index >= count:
            raise ValueError(f"shard={shard!r} is (count, index): the index must be below {count}.")
        return cls(
            batch_size=optional_integer("batch_size", batch_size),
            drop_remainder=flag("drop_remainder", drop_remainder),
            shuffle=flag("shuffle", shuffle),
            seed=optional_integer("seed", seed, minimum=-INT64_MAX - 1),
            shard_count=count,
            shard_index=index,
        )

    @property
    def batch_shape(self) -> list[int | None]:
        """The leading dimensions of an element: none, or the batch's."""
        if self.batch_size is None:
            return []
        return [self.batch_size if self.drop_remainder else None]

    def signature_parts(self) -> list[Any]:
        return [
            self.batch_size,
            self.drop_remainder,
            self.shuffle,
            self.seed if self.shuffle else None,
            self.shard_count,
            self.shard_index,
        ]
