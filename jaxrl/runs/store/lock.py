"""Keeping a second process out of a run directory."""

import contextlib
import errno
from collections.abc import Iterator
from pathlib import Path

import filelock

from jaxrl.core import InputError

LOCK, MARKER = ".jaxrl.lock", ".jaxrl.owner"
_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)  # Some Lustre and NFS mounts give these.


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Holds the lock of a folder. The system releases it when the process ends, in whatever way.

    On a file system without locks a marker file stands in. filelock removes that of a dead process
    on this machine, and cannot know about one on another.
    """
    lock: filelock.BaseFileLock = filelock.FileLock(folder / LOCK, fallback_to_soft=False)
    advice = ""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(blocking=False)
        except OSError as error:
            if error.errno not in _NO_LOCKS:
                raise
            lock = filelock.SoftFileLock(folder / MARKER)
            advice = f" If that has ended, delete {folder / MARKER}."
            lock.acquire(timeout=0.5)  # A second try follows the removal of a dead one.
    except filelock.Timeout:
        raise InputError(f"{folder} is in use by another process.{advice}") from None
    except OSError as error:
        raise InputError(f"{folder} cannot be written to: {error.strerror}.") from None
    try:
        yield
    finally:
        lock.release()
