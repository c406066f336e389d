"""What a folder offers: configurations, each with its splits."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from tfdata_ext._storage.location import Location

DEFAULT_CONFIG = "default"


@dataclasses.dataclass(frozen=True)
class Split:
    """Where a split's rows are.

    Attributes:
        files: Files, or a folder or glob, in reading order.
        folder: Where a state.json or dataset_info.json would describe them.
        rows: How many rows the dataset says that it has.
        columns: The columns that the card keeps.
    """

    files: list[Location]
    folder: Location | None = None
    rows: int | None = None
    columns: list[str] | None = None


@dataclasses.dataclass(frozen=True)
class Config:
    """Splits are found on demand, since people download only those that they need.

    Attributes:
        unnamed: What is read when no split is given. None if one has to be.
    """

    splits: Mapping[str, Callable[[], Split]]
    unnamed: Callable[[], Split] | None = None

    @classmethod
    def of(cls, splits: Mapping[str, Callable[[], Split]]) -> "Config":
        """The only split need not be named."""
        return cls(splits, next(iter(splits.values())) if len(splits) == 1 else None)

    def split(self, name: Any) -> Split:
        if name is None and self.unnamed:
            return self.unnamed()
        check_split(name, self.splits, is_single=not self.splits)
        return self.splits[str(name)]()


@dataclasses.dataclass(frozen=True)
class Layout:
    """A folder's configurations.

    Attributes:
        unnamed: What is read when no configuration is given. None if one has to be.
    """

    configs: Mapping[str, Callable[[], Config]]
    unnamed: Callable[[], Config] | None = None

    @classmethod
    def of(cls, configs: Mapping[str, Callable[[], Config]]) -> "Layout":
        """The default is the only configuration, or the one with that name."""
        only = next(iter(configs.values())) if len(configs) == 1 else None
        return cls(configs, configs.get(DEFAULT_CONFIG, only))

    def config(self, name: Any) -> Config:
        if name is None and self.unnamed:
            return self.unnamed()
        check_config(name, self.configs)
        return self.configs[str(name)]()


def check_config(name: Any, configs: Iterable[str]) -> None:
    if name is None or str(name) not in configs:
        problem = "none was given" if name is None else f"there is no {name!r}"
        raise ValueError(
            f"The dataset has the configurations {list(configs)}, and {problem}. "
            "Pass one as config=."
        )


def check_split(name: Any, splits: Iterable[str], is_single: bool = False) -> None:
    if name is not None and str(name) in splits:
        return
    if is_single:
        raise ValueError(
            f"There is no split {name!r}: this is a single dataset, with the splits "
            f"{list(splits)}. Leave out split=."
        )
    problem = "no split was given" if name is None else f"there is no split {name!r}"
    raise ValueError(
        f"The dataset has the splits {list(splits)}, and {problem}. Pass one as split=."
    )


def some_of(names: Iterable[object], count: int = 5) -> str:
    """The first few, for a message."""
    texts = [str(name) for name in names]
    return f"{texts[:count]}" + (f" and {len(texts) - count:,} more" if len(texts) > count else "")
