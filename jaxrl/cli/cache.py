"""Limits the size of the on-disk compilation cache and removes its corrupt entries.

JAX does neither by default. Its own size limit needs file locks, which a home directory on a
cluster may not support.
"""

import contextlib
import os
import warnings
from pathlib import Path
from typing import Any

import jax
from jax._src.compilation_cache import decompress_executable

MAX_BYTES = 2**29


def use() -> None:
    """Enables the cache, in the user's JAX cache directory or in a size-limited default one."""
    if (folder := jax.config.values["jax_compilation_cache_dir"]) is None:
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "jaxrl"
        jax.config.update("jax_compilation_cache_dir", str(folder))
        prune(folder, MAX_BYTES)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    show = warnings.showwarning

    def repair_or_show(message: Any, *details: Any, **keywords: Any) -> None:
        # JAX warns about an unreadable entry and recompiles, but never overwrites the entry.
        unreadable = str(message).startswith("Error reading persistent compilation cache entry")
        if not (unreadable and remove_damaged(Path(folder), str(message).split("'")[1])):
            show(message, *details, **keywords)

    warnings.showwarning = repair_or_show
    warnings.filterwarnings("always", "Error reading persistent compilation cache entry")


def prune(folder: Path, max_bytes: int) -> None:
    """Removes the least recently used entries until the cache fits in `max_bytes`."""
    with contextlib.suppress(OSError):  # Another process may be pruning at the same time.
        sizes = {file: file.stat() for file in folder.glob("*-cache")}
        for file in sorted(sizes, key=lambda x: -max(sizes[x].st_atime, sizes[x].st_mtime)):
            if (max_bytes := max_bytes - sizes[file].st_size) < 0:
                file.unlink()


def remove_damaged(folder: Path, program: str) -> bool:
    """Removes the corrupt entries of the named program, and returns whether there were any."""
    damaged = [
        x for x in folder.glob("*-cache") if x.name.startswith(program) and not _is_intact(x)
    ]
    with contextlib.suppress(OSError):
        for file in damaged:
            file.unlink()
    return bool(damaged)


def _is_intact(file: Path) -> bool:
    try:
        return bool(decompress_executable(file.read_bytes()))
    except Exception:  # Each compression library raises its own exception type.
        return False
