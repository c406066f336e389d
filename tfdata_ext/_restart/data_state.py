"""A job's place in its data, and whether a restart can go on from there exactly."""

import dataclasses
from collections.abc import Iterator
from typing import Any

from tfdata_ext._order.sources import Counted, Packed, Source, sources_of
from tfdata_ext._order.steps import Batch, Place, Seekable, Step

_ARGUMENTS = ("shuffle", "drop_remainder", "pad_remainder")


@dataclasses.dataclass(frozen=True)
class Position:
    """After so many whole passes, and then `steps` elements."""

    passes: int
    steps: int
    # Where each source's count begins: at 0, unless a restart has met other data.
    first_epochs: list[int]

    def places(self, pipeline: Step) -> list[Place]:
        first = dict(zip(map(id, sources_of(pipeline)), self.first_epochs, strict=True))
        return [
            dataclasses.replace(place, epoch=place.epoch + first.get(id(place.step), 0))
            for place in pipeline.places(self.passes, self.steps)
        ]


def _sources_with_later_steps(step: Step, later: list[Step]) -> Iterator[tuple[Source, list[Step]]]:
    if isinstance(step, Source):
        yield step, later
    for own in step.inputs:
        yield from _sources_with_later_steps(own, [step, *later])


def _fits_other_workers(source: Source, later: list[Step], batch_size: int) -> bool:
    """Whether a step of all workers holds the same rows for any number of them."""
    reading, batches = source.reading, [own for own in later if isinstance(own, Batch)]
    if not isinstance(source, Counted) or any(isinstance(own, Seekable) for own in later):
        return False
    count, total = reading.shard_count, source.items.total
    if not reading.shuffle or count * batch_size % source.lanes:
        return False
    if reading.batch_size is not None:
        is_even = reading.drop_remainder and source.length == total // count // batch_size
        return not batches and (reading.pad_remainder or is_even)
    is_even = total // count // batch_size == -(-total // count) // batch_size
    return len(batches) == 1 and batches[0].drops_remainder and is_even


def _describe(source: Source, later: list[Step], seeds: list[int]) -> dict[str, Any]:
    batch_size = source.reading.batch_size or 1
    for step in later:
        batch_size *= step.size if isinstance(step, Batch) else 1
    return {
        "identity": source.identity(),
        "rows": source.items.total if isinstance(source, Counted) else None,
        "lanes": source.lanes if isinstance(source, Counted) else 1,
        "tables": [
            {
                "name": f"the {own.format} table {own.place}",
                "version": own.version,
                "pin": own.how_to_pin(),
            }
            for own in source.versions
        ],
        **{name: getattr(source.reading, name) for name in _ARGUMENTS},
        "batch_size": batch_size,
        "shards": source.reading.shard_count,
        "fits_other_workers": _fits_other_workers(source, later, batch_size),
        "seeds": seeds,
    }


class DataState:
    """What a backup holds of a pipeline.

    Args:
        seeds: For each process of the job, the seed of each source.
        process: Which of them this is.
    """

    def __init__(self, pipeline: Step, seeds: list[list[int]], process: int) -> None:
        self._pipeline, self._sources, self._process = pipeline, sources_of(pipeline), process
        self._described = [
            _describe(source, later, [own[index] for own in seeds])
            for index, (source, later) in enumerate(_sources_with_later_steps(pipeline, []))
        ]

    def at(self, position: Position) -> dict[str, Any]:
        epochs, is_between = position.first_epochs, False
        # Text would have to be read to tell.
        if not position.steps or all(isinstance(own, Counted) for own in self._sources):
            places = position.places(self._pipeline)
            epochs = [place.epoch for place in places if isinstance(place.step, Source)]
            begun = (own.skipped for own in places if isinstance(own.step, Source | Packed))
            is_between = not position.steps or not any(begun)
        return {
            "pipeline": self._pipeline.outline(),
            "sources": self._described,
            "position": dataclasses.asdict(position),
            "epochs_under_way": epochs,
            "is_between_epochs": is_between,
        }

    def go_on(
        self, stored: dict[str, Any], reads_whole_epochs: bool, new_data: bool
    ) -> tuple[Position, list[str]]:
        """Where to go on from, and each difference that forbids it. It takes the stored seeds."""
        position, epochs = Position(**stored["position"]), stored["epochs_under_way"]
        if stored["pipeline"] != self._pipeline.outline():
            differences = [
                f"the pipeline was {stored['pipeline']}, and is {self._pipeline.outline()}"
            ]
            anew = Position(0, 0, [max(epochs, default=0)] * len(self._sources))
            return anew, [] if new_data else differences

        differences, has_other_data = [], False
        if reads_whole_epochs and position.steps:
            differences.append("fit had steps_per_epoch, and has none")
        for index, (old, now) in enumerate(zip(stored["sources"], self._described, strict=True)):
            own = [*self._take_seed(self._sources[index], old, now), *_other_arguments(old, now)]
            if old["identity"] != now["identity"]:
                has_other_data = True
                own += [] if stored["is_between_epochs"] else [_other_data(old, now)]
            elif old["lanes"] != now["lanes"] and old["shards"] == now["shards"]:
                own.append(f"lanes was {old['lanes']}, and is {now['lanes']}")
            which = f"in source {index + 1}, " if len(self._sources) > 1 else ""
            differences += [which + difference for difference in own]
        if differences or has_other_data:
            position = Position(0, 0, epochs)
        return position, [] if new_data else differences

    def _take_seed(self, source: Source, old: dict[str, Any], now: dict[str, Any]) -> list[str]:
        if not source.reading.is_random or old["shuffle"] != now["shuffle"]:
            return []
        seeds, count = old["seeds"], len(now["seeds"])
        if len(seeds) != count:
            if len(set(seeds)) > 1:
                return [
                    f"each of {len(seeds)} processes had a seed of its own, and there are {count}"
                ]
            seeds = seeds[:1] * count
        seed = seeds[self._process % count]
        if source.reading.seed is None:
            source.state.reseed(seed)
            now["seeds"] = seeds
        elif source.state.seed != seed:
            return [f"the seed was {seed}, and is {source.state.seed}"]
        return []


def _other_arguments(old: dict[str, Any], now: dict[str, Any]) -> list[str]:
    names = [*_ARGUMENTS, *(["batch_size"] if old["shards"] == now["shards"] else [])]
    found = [
        f"{name} was {old[name]}, and is {now[name]}" for name in names if old[name] != now[name]
    ]
    before, after = (
        f"{own['shards']} with batch_size={own['batch_size']} and lanes={own['lanes']}"
        for own in (old, now)
    )
    is_covered = (
        old["fits_other_workers"]
        and now["fits_other_workers"]
        and old["lanes"] == now["lanes"]
        and old["shards"] * old["batch_size"] == now["shards"] * now["batch_size"]
    )
    if old["shards"] != now["shards"] and not is_covered:
        found.append(
            f"the number of workers (shards) was {before}, and is {after}. Another number needs "
            "shuffle=True, drop_remainder or pad_remainder, the same lanes, one global batch that "
            "is a multiple of them, and no mix, pack or text"
        )
    return found


def _other_data(old: dict[str, Any], now: dict[str, Any]) -> str:
    versions = {table["name"]: table["version"] for table in now["tables"]}
    pins = [
        f"{table['name']} was at version {table['version']}. To read that, pass {table['pin']}"
        for table in old["tables"]
        if versions.get(table["name"]) != table["version"]
    ]
    if pins:
        return "the data has changed: " + "; ".join(pins)
    if old["rows"] != now["rows"]:
        return f"the data has changed: it had {old['rows']} rows, and has {now['rows']}"
    return "the data has changed: in its files, chosen rows, columns or shuffle buffer"
