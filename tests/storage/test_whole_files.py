"""A local file is replaced whole, or not at all."""

import os
import resource

import pytest

import tfdata_ext as tfe


@pytest.mark.parametrize("old", [{}, {"columns.json": b"old"}])
def test_a_write_that_stops_halfway_changes_nothing(tmp_path, old):
    for name, data in old.items():
        (tmp_path / name).write_bytes(data)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20, limits[1]))
    try:
        with pytest.raises(OSError, match=r"too large.*columns\.json"):
            tfe.save_columns("id", tmp_path / "columns.json")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == old


@pytest.mark.parametrize("old", [b"old\n", b"older\n" * 100], ids=["shorter", "longer"])
@pytest.mark.parametrize(
    "save",
    [lambda path: tfe.save_columns("id", path), tfe.Vocab([f"word{i}" for i in range(9)]).save],
    ids=["columns", "vocab"],
)
def test_a_file_with_a_hard_link_stays_whole_too(tmp_path, old, save):
    file, link, plain = (tmp_path / name for name in ("file", "link", "plain"))
    file.write_bytes(old)
    os.link(file, link)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20, limits[1]))
    try:
        with pytest.raises(OSError, match=r"too large.*file"):
            save(file)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert file.read_bytes() == link.read_bytes() == old
    save(file)
    save(plain)
    assert link.read_bytes() == plain.read_bytes()


def test_links_and_permissions_are_kept(tmp_path):
    file, soft, hard, plain = (tmp_path / name for name in ("file", "soft", "hard", "plain"))
    soft.symlink_to("file")
    plain.touch()
    tfe.save_columns("a", soft)
    assert file.stat().st_mode == plain.stat().st_mode
    file.chmod(0o640)
    os.utime(file, (0, 0))
    tfe.save_columns("b", soft)
    assert soft.is_symlink() and tfe.load_columns(file) == "b"
    assert file.stat().st_mode & 0o777 == 0o640 and file.stat().st_mtime > 0
    os.link(file, hard)
    tfe.save_columns("c", file)
    assert tfe.load_columns(hard) == "c"


def test_a_pipe_is_written_in_place(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        tfe.save_columns("id", pipe)
        assert b'"id"' in reader.read() and pipe.is_fifo()


def test_a_missing_folder_is_named_as_given(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"none/columns\.json"):
        tfe.save_columns("id", tmp_path / "none/columns.json")
