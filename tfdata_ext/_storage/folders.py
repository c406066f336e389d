"""Which entries of a folder are a table's files."""

import json
from typing import Any

from tfdata_ext._base.errors import parsing, reporting_damage
from tfdata_ext._storage.listing import visible_entries
from tfdata_ext._storage.location import Location


def read_json(file: Location) -> dict[str, Any]:
    """Empty if there is no such file."""
    if not file.is_file():
        return {}
    contents = file.read()
    with reporting_damage(file), parsing("its JSON"):
        return dict(json.loads(contents))


def saved_splits(folder: Location) -> list[str] | None:
    """The splits of a saved DatasetDict."""
    return read_json(folder / "dataset_dict.json").get("splits")


def table_entries(folder: Location) -> list[Location]:
    if splits := saved_splits(folder):
        raise ValueError(
            f"{folder} holds the splits {splits}. Call from_huggingface with split=, or pass the "
            "folder of one split."
        )
    listed = read_json(folder / "state.json").get("_data_files")
    if listed is None:
        return visible_entries(folder)
    if not listed:
        raise ValueError(f"{folder} was saved with no rows, so it has no schema. Leave it out.")
    return [folder / entry["filename"] for entry in listed]
