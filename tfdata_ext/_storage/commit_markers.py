"""Leaves out what a Databricks job has written but not committed, or has since replaced.

A job puts its number in each file's name, and `_started_N` in the folder. On success it adds
`_committed_N`, which lists the files that it added and removed. Markers are cleaned up later, so
a file whose job has neither is committed.
"""

import json
import re

from tfdata_ext._base.errors import parsing, reporting_damage
from tfdata_ext._storage.location import Location, for_each

_JOB_IN_NAME = re.compile(r"-tid-([0-9]+)-")
_STARTED, _COMMITTED = "_started_", "_committed_"


def _changes(marker: Location) -> tuple[set[str], set[str]]:
    """The names that a job added, and those that it removed."""
    contents = marker.read()
    with reporting_damage(marker), parsing("its list of files"):
        listed = json.loads(contents)
        return set(listed["added"]), set(listed["removed"])


def _stale_files(folder: Location) -> set[Location]:
    entries = {entry.name: entry for entry in folder.entries()}
    # A job that died while it committed leaves an empty marker.
    commits = {
        name.removeprefix(_COMMITTED): _changes(entry)
        for name, entry in entries.items()
        if name.startswith(_COMMITTED) and entry.size()
    }
    stale = set().union(*(removed for _, removed in commits.values()))
    for name in entries:
        if match := _JOB_IN_NAME.search(name):
            job = match[1]
            # Of a job that committed, a task that was tried twice leaves a file unlisted.
            if name not in commits[job][0] if job in commits else _STARTED + job in entries:
                stale.add(name)
    return {entries[name] for name in stale if name in entries}


def committed(files: list[Location]) -> list[Location]:
    folders = list(dict.fromkeys(own.parent for own in files if _JOB_IN_NAME.search(own.name)))
    stale = set().union(*for_each("Reading commit markers", _stale_files, folders))
    return [file for file in files if file not in stale]
