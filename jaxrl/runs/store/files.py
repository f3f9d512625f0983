"""Writing files so that a crash leaves either the old state or the new one."""

import contextlib
import errno
import os
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np

from jaxrl.core.errors import InputError, RunError
from jaxrl.runs.results import Arrays

UNFINISHED = ".partial"  # A file has this suffix while it is being written.


class DamageError(Exception):
    """A file is cut short or altered, or is another run's."""


def check_output(path: Path, suffixes: tuple[str, ...] = (), replace: bool = True) -> None:
    """Refuses, before any work, a file that could not be written, or is not to be replaced."""
    if suffixes and path.suffix.lower() not in suffixes:
        raise InputError(f"{path}: its name should end in {' or '.join(suffixes)}.")
    if path.is_dir() or not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise InputError(f"{path}: should be a file in a folder that exists and can be written to.")
    if path.exists() and not replace:
        raise InputError(f"{path} exists. Choose another name, or use --replace.")


@contextlib.contextmanager
def writing(path: Path) -> Iterator[IO[bytes]]:
    """Yields a binary file, which takes the place of `path` once it is whole."""
    partial = path.with_name(path.name + UNFINISHED)
    try:
        remove(partial)
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            yield file
        _flush(partial)
        partial.replace(path)
        _flush(path.parent)
    except OSError as error:
        raise RunError(f"{path} could not be written: {error.strerror or error}.") from error
    finally:
        remove(partial)


def write(path: Path, content: str | bytes) -> None:
    """Writes text or bytes atomically."""
    with writing(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)


def write_arrays(path: Path, arrays: Any, run: str = "") -> None:
    """Writes named arrays atomically, with the digest of the `run` that they belong to."""
    with writing(path) as file:
        np.savez(file, allow_pickle=False, count=len(arrays), run=run, **arrays)


def read_arrays(path: Path, run: str = "", prefix: str = "") -> Arrays:
    """Returns the arrays whose names begin with `prefix`, or raises `DamageError`."""
    try:
        with zipfile.ZipFile(path) as archive:
            if not prefix and archive.testzip() is not None:
                raise zipfile.BadZipFile("its checksum is wrong")
        with np.load(path, allow_pickle=False) as arrays:
            names = [name for name in arrays if name not in ("count", "run")]
            if arrays.get("count") != len(names):
                raise zipfile.BadZipFile("arrays are missing")
            if arrays.get("run", "") != run:
                raise DamageError(f"{path} belongs to another run")
            return {name: arrays[name] for name in names if name.startswith(prefix)}
    except (FileNotFoundError, PermissionError):
        raise
    except (zipfile.BadZipFile, OSError, ValueError, EOFError, RuntimeError, zlib.error) as error:
        raise DamageError(f"{path} is damaged: {error}") from None


def remove(path: Path) -> None:
    """Removes a file or a folder, if it exists. A link is not followed."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    elif os.path.lexists(path):
        path.unlink()


def _flush(path: Path) -> None:
    if os.name == "nt":  # Windows flushes neither a folder nor a file that is open for reading.
        return
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno != errno.EINVAL:  # Some network file systems cannot flush a folder.
            raise
    finally:
        os.close(descriptor)
