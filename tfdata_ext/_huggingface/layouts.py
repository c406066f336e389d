"""Finds the splits in a folder that was saved by `datasets` or downloaded from the Hub."""

import re

from tfdata_ext._storage.folders import read_json, saved_splits
from tfdata_ext._storage.listing import visible_entries
from tfdata_ext._storage.location import Location


def hub_splits(folder: Location) -> dict[str, list[Location]]:
    """Each split's files, named as on the Hub: data/train-00000-of-00002.parquet."""
    splits: dict[str, list[Location]] = {}
    for place in (folder, folder / "data"):
        for file in visible_entries(place) if place.is_folder() else ():
            if match := re.match(r"(.+)-\d{5}-of-\d{5}\b.*\.(parquet|arrow)$", file.name):
                splits.setdefault(match[1], []).append(file)
    return splits


def split_files(folder: Location) -> dict[str, list[Location]]:
    """Each split's folder or files, if this is a saved DatasetDict or a download from the Hub."""
    saved = {split: [folder / split] for split in saved_splits(folder) or ()}
    return saved or ({} if read_json(folder / "state.json") else hub_splits(folder))
