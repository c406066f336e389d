"""Writes a local file so that a job that is killed leaves the old one or the new one."""

import contextlib
import errno
import os
import secrets
import shutil
import stat

# The folder or the owner is another user's, or the file is mounted by itself.
_CANNOT_REPLACE = (errno.EACCES, errno.EPERM, errno.EROFS, errno.EBUSY)
_DESCRIPTORS = ("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/")


def write_whole(path: str, data: bytes) -> None:
    """Writes in place only what a new file could not stand in for, as a pipe or a hard link."""
    old = os.stat(path) if os.path.exists(path) else None
    if _is_replaceable(path, old):
        try:
            return _replace(os.path.realpath(path), old, data)
        except OSError as error:
            if error.errno not in _CANNOT_REPLACE:
                raise OSError(error.errno, error.strerror, path) from None
    if old and stat.S_ISREG(old.st_mode) and not path.startswith(_DESCRIPTORS):
        return _overwrite(path, data)
    with open(path, "wb") as file:
        file.write(data)


def _overwrite(path: str, data: bytes) -> None:
    """Cuts nothing until all is written, so that the old bytes can go back without new space."""
    with open(path, "r+b", buffering=0) as file:
        old = file.readall()
        file.seek(0)
        try:
            while file.tell() < len(data):
                file.write(memoryview(data)[file.tell() :])
            os.fsync(file.fileno())  # A network file system reports a full disk only now.
        except BaseException as error:
            file.truncate(len(old))
            os.pwrite(file.fileno(), old[: file.tell()], 0)
            if isinstance(error, OSError):
                error.filename = path
            raise
        file.truncate()


def _is_replaceable(path: str, old: os.stat_result | None) -> bool:
    if old is None:
        return bool(os.path.basename(path))
    return (
        stat.S_ISREG(old.st_mode)
        and old.st_nlink == 1
        and os.access(path, os.W_OK)
        and not path.startswith(_DESCRIPTORS)
    )


def _replace(path: str, old: os.stat_result | None, data: bytes) -> None:
    # Hidden, so that no search finds one that was left behind.
    beside = os.path.join(os.path.dirname(path), f".{secrets.token_hex(8)}.tmp")
    try:
        with open(beside, "xb") as file:
            if old:
                os.chown(beside, old.st_uid, old.st_gid)
                shutil.copystat(path, beside)
                os.utime(beside)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        os.replace(beside, path)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(beside)
