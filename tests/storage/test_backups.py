"""The backup of `Resume` in a store."""

import pytest

from tests.callbacks.jobs import rows, run, stream
from tests.callbacks.kills import check_kills
from tfdata_ext._storage.location import Location


def names(url):
    folder = Location.of(url)
    return sorted(entry.name for entry in folder.entries() if entry.is_file())


# The stand-in for GCS cannot be written to.
@pytest.mark.parametrize("place", ["minio", "azurite"], indirect=True)
def test_a_restart_goes_on_and_removes_only_its_own(place):
    place.put("backup/notes", b"mine")
    run(rows().repeat(), url := place.url("backup"), 4, stop=2)
    assert names(url) == ["notes", "resume-2.backup"]
    if url.startswith("abfs"):
        place.put("backup/resume-3.backup", b"")  # As a kill in mid-write leaves it.
    assert run(rows(seed=None).repeat(), url, 4) == stream(rows().repeat(), 12)
    assert names(url) == ["notes"]


@pytest.mark.slow
def test_a_job_that_is_killed_at_random_moments_ends_the_same(minio, tmp_path):
    url = minio.url(f"{tmp_path.name}/backup/")
    check_kills(tmp_path, url, 10, "tensorflow")
    assert names(url) == []
