"""The arguments that all sources share."""

import dataclasses
from typing import Any

from tfdata_ext._base import workers
from tfdata_ext._base.checks import INT64_MAX, flag, integer, optional_integer, pair

DEFAULT_LANES = 16
# The order of format 1, which only its stored checkpoints ask for.
RELEASED_LANES = 0
_MAX_LANES_OF_A_SHARD = 1 << 16


def _checked_shard(shard: Any) -> workers.Share:
    if shard is None:
        return 1, 0
    if isinstance(shard, str):
        if shard != "auto":
            raise ValueError(f'shard must be "auto" or a pair (count, index), got {shard!r:.200}.')
        count, index = workers.job_share()
    else:
        count, index = pair("shard", shard, '(count, index), or "auto"')
    count = integer(f"The count in shard={shard!r}", count)
    index = integer(f"The index in shard={shard!r}", index, minimum=0)
    if index >= count:
        raise ValueError(f"shard={shard!r} is (count, index): the index must be below {count}.")
    workers.check_is_not_sharded_again(shard)
    return count, index


@dataclasses.dataclass(frozen=True)
class Reading:
    """How a source is batched, shuffled and sharded."""

    batch_size: int | None = None
    drop_remainder: bool = False
    shuffle: bool = False
    seed: int | None = None
    shard_count: int = 1
    shard_index: int = 0
    has_shard: bool = False
    pad_remainder: bool = False
    # As given.
    lanes: int | None = None
    # Whether each epoch draws some of an item's rows.
    samples: bool = False

    @classmethod
    def checked(
        cls,
        batch_size: Any,
        drop_remainder: Any,
        shuffle: Any,
        seed: Any,
        shard: Any,
        pad_remainder: Any = False,
        lanes: Any = None,
    ) -> "Reading":
        count, index = _checked_shard(shard)
        reading = cls(
            batch_size=optional_integer("batch_size", batch_size),
            drop_remainder=flag("drop_remainder", drop_remainder),
            shuffle=flag("shuffle", shuffle),
            seed=optional_integer("seed", seed, minimum=-INT64_MAX - 1),
            shard_count=count,
            shard_index=index,
            has_shard=shard is not None,
            pad_remainder=flag("pad_remainder", pad_remainder),
            lanes=optional_integer("lanes", lanes),
        )
        reading._check_lanes()
        if reading.pad_remainder and reading.drop_remainder:
            raise ValueError("pad_remainder=True and drop_remainder=True conflict. Pass only one.")
        if reading.pad_remainder and reading.batch_size is None:
            raise ValueError(
                "pad_remainder=True fills up a batch, and batch_size is None. Pass it."
            )
        return reading

    def _check_lanes(self) -> None:
        lanes, count = self.lanes, self.shard_count
        if lanes and lanes % count:
            raise ValueError(
                f"lanes={lanes} cannot be divided among {count} shards. Pass a multiple of {count}."
            )
        if lanes and lanes // count > _MAX_LANES_OF_A_SHARD:
            raise ValueError(
                f"lanes={lanes} is over the limit of {_MAX_LANES_OF_A_SHARD:,} for each shard. "
                "Pass the greatest number of workers that the job may have."
            )

    def lanes_for(self, fits_buffer: bool) -> int:
        if self.lanes is not None:
            return self.lanes
        if self.has_shard:
            return DEFAULT_LANES + -DEFAULT_LANES % self.shard_count
        return 1 if fits_buffer else DEFAULT_LANES

    def as_released(self) -> "Reading":
        """For the twin of a source, which draws no seed: the checkpoint has one."""
        return dataclasses.replace(self, lanes=RELEASED_LANES, has_shard=False)

    @property
    def is_random(self) -> bool:
        """Whether its epochs follow from a seed."""
        return self.shuffle or self.samples

    @property
    def batch_shape(self) -> list[int | None]:
        """The leading dimensions of an element: none, or the batch's."""
        if self.batch_size is None:
            return []
        return [self.batch_size if self.drop_remainder or self.pad_remainder else None]

    def signature_parts(self) -> list[Any]:
        return [
            self.batch_size,
            self.drop_remainder,
            self.shuffle,
            self.seed if self.is_random else None,
            self.shard_count,
            self.shard_index,
            *["padded"] * self.pad_remainder,
        ]
