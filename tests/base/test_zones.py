"""Tables of offsets, against zoneinfo."""

import datetime
import zoneinfo

import numpy as np
import pytest

from tfdata_ext._base.zones import checked_zone, zone_named

UTC = datetime.timezone.utc
EPOCH, SECOND = datetime.datetime(1970, 1, 1), datetime.timedelta(seconds=1)
# With half an hour of summer time, a day that was skipped, changes at midnight or four days apart.
ZONES = ["America/New_York", "Australia/Lord_Howe", "Pacific/Apia", "Africa/Casablanca"]
ZONES += ["America/Sao_Paulo", "Africa/Freetown", "Europe/Dublin"]


def clock(instant, rules):
    time = (EPOCH + instant * SECOND).replace(tzinfo=UTC).astimezone(rules)
    return (time.replace(tzinfo=None) - EPOCH) // SECOND


@pytest.mark.parametrize("name", ZONES)
def test_clocks_equal_zoneinfo_in_any_year(name):
    zone, rules = zone_named(name), zoneinfo.ZoneInfo(name)
    anywhere = np.random.default_rng(0).integers(-6 * 10**10, 25 * 10**10, 3000)
    changes = np.append(zone.changes, zone.changes[-20:] + 3 * 146_097 * 86_400)
    instants = np.concatenate([anywhere, anywhere // 50, changes, changes - 1])
    clocks = np.array([clock(own, rules) for own in instants.tolist()])
    assert np.array_equal(zone.clocks(instants * 1000 + 999, 1000), clocks * 1000 + 999)
    firsts = [(EPOCH + own * SECOND).replace(tzinfo=rules).timestamp() for own in clocks.tolist()]
    assert np.array_equal(zone.instants(clocks * 1000 + 5, 1000), np.int64(firsts) * 1000 + 5)


@pytest.mark.parametrize("day", ["2024-03-31", "2050-03-27", "2824-03-31"])
def test_a_skipped_time_is_the_instant_of_the_change(day):
    skipped, change = np.array([f"{day}T02:30", f"{day}T01:00"], "M8[s]").view(np.int64)
    assert zone_named("Europe/Rome").instants(np.array([skipped]), 1).tolist() == [change]


@pytest.mark.parametrize(
    "tz, hours",
    [("UTC", 0), ("+05:30", 5.5), ("-03", -3), (UTC, 0), (zoneinfo.ZoneInfo("Asia/Tokyo"), 9)],
)
def test_forms_of_tz(tz, hours):
    assert zone_named(checked_zone(tz)).clocks(np.array([0]), 1).tolist() == [hours * 3600]


@pytest.mark.parametrize(
    "tz, error", [("Rome", ValueError), ("", ValueError), ("Europe", ValueError), (1, TypeError)]
)
def test_what_is_no_zone(tz, error):
    with pytest.raises(error, match=repr(tz)):
        checked_zone(tz)
