"""Time zones as tables of offsets, which equal `zoneinfo` in any year.

pyarrow's own functions apply no clock change after 2037, so nothing here may use them.
"""

import dataclasses
import datetime
import functools
import re
import zoneinfo
from typing import Any

import numpy as np
import pyarrow as pa

_DAY = 86_400
# From 2100 on every zone follows one yearly rule, and the calendar repeats in 400 years.
CYCLE_START, CYCLE_SECONDS = 47_482 * _DAY, 146_097 * _DAY
# No zone changes before 1800, or twice within three days.
_FIRST_PROBE, _PROBE_SECONDS = -62_091 * _DAY, 3 * _DAY
_FIXED = re.compile(r"(?:UTC)?([+-])([01]\d|2[0-3])(?::?([0-5]\d))?")


@dataclasses.dataclass(frozen=True, eq=False)
class Zone:
    """A clock is `offsets[i]` seconds ahead of UTC once `i` of the `changes` have come.

    `changes` are rising seconds since 1970. A time from `CYCLE_START + CYCLE_SECONDS` on has the
    offset of the one that is whole cycles earlier and lies in the first cycle.
    """

    changes: np.ndarray
    offsets: np.ndarray

    def clocks(self, instants: np.ndarray, per_second: int) -> np.ndarray:
        """What the clock shows at these int64 times, of which `per_second` make a second."""
        seconds = instants // per_second
        passed = np.searchsorted(self.changes, seconds - _whole_cycles(seconds), side="right")
        return instants + self.offsets[passed] * per_second

    def instants(self, clocks: np.ndarray, per_second: int) -> np.ndarray:
        """When the clock first shows each of these times, or jumps over it."""
        cycles = _whole_cycles(clocks // per_second)
        seconds = clocks // per_second - cycles
        passed = np.searchsorted(self.changes + self.offsets[:-1], seconds, side="right")
        offsets, since = self.offsets[passed], np.append(-(2**63), self.changes)[passed]
        is_skipped = seconds - offsets < since
        return np.where(is_skipped, (since + cycles) * per_second, clocks - offsets * per_second)


def _whole_cycles(seconds: np.ndarray) -> np.ndarray:
    return (np.maximum(seconds, CYCLE_START) - CYCLE_START) // CYCLE_SECONDS * CYCLE_SECONDS


def _rules_of(name: str) -> datetime.tzinfo:
    if name == "UTC":
        return datetime.timezone.utc
    if fixed := _FIXED.fullmatch(name):
        offset = datetime.timedelta(hours=int(fixed[2]), minutes=int(fixed[3] or 0))
        return datetime.timezone(-offset if fixed[1] == "-" else offset)
    try:
        return zoneinfo.ZoneInfo(name)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(
            f'The time zone {name!r:.100} is unknown. Pass tz= a name such as "Europe/Rome" or an '
            'offset such as "+01:00". If the name is right, run `pip install tzdata`.'
        ) from None


def checked_zone(tz: Any) -> str | None:
    """The name of the zone that a user passes as `tz`: a name, an offset or a `tzinfo`."""
    if tz is None:
        return None
    if not isinstance(tz, str | datetime.tzinfo):
        raise TypeError(f'tz must be a time zone such as "Europe/Rome", got {tz!r:.100}.')
    name = tz if isinstance(tz, str) else pa.lib.tzinfo_to_string(tz)
    _rules_of(name)
    return name


@functools.cache
def zone_named(name: str) -> Zone:
    """`zoneinfo` does not list a zone's changes, so they are searched for, in about 0.1 s."""
    rules = _rules_of(name)

    def offsets_at(seconds: np.ndarray) -> np.ndarray:
        times = (datetime.datetime.fromtimestamp(own, rules) for own in seconds.tolist())
        return np.array([own.utcoffset().total_seconds() for own in times], np.int64)  # type: ignore[union-attr]

    probes = np.arange(_FIRST_PROBE, CYCLE_START + CYCLE_SECONDS, _PROBE_SECONDS)
    offsets = offsets_at(probes[:1] if isinstance(rules, datetime.timezone) else probes)
    lasts = np.flatnonzero(np.diff(offsets))
    before, after = probes[lasts], probes[lasts + 1]
    while np.any(after - before > 1):
        middle = (before + after) // 2
        is_old = offsets_at(middle) == offsets[lasts]
        before, after = np.where(is_old, middle, before), np.where(is_old, after, middle)
    return Zone(after, offsets[np.append(0, lasts + 1)])
