"""Keeping the compilation cache on disk bounded and whole, which JAX by itself does not.

JAX's own size limit needs file locks, which a home folder on a cluster may not have.
"""

import contextlib
import os
import warnings
from pathlib import Path
from typing import Any

import jax
from jax._src.compilation_cache import decompress_executable

MOST_BYTES = 2**29


def use() -> None:
    """Uses JAX's folder for it, if the user has named one, or else a bounded one of our own."""
    if (folder := jax.config.values["jax_compilation_cache_dir"]) is None:
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "jaxrl"
        jax.config.update("jax_compilation_cache_dir", str(folder))
        prune(folder, MOST_BYTES)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    show = warnings.showwarning

    def heal_or_show(message: Any, *details: Any, **keywords: Any) -> None:
        # JAX warns of an entry that it cannot read, compiles, and writes only where there is none.
        unread = str(message).startswith("Error reading persistent compilation cache entry")
        if not (unread and remove_damaged(Path(folder), str(message).split("'")[1])):
            show(message, *details, **keywords)

    warnings.showwarning = heal_or_show
    warnings.filterwarnings("always", "Error reading persistent compilation cache entry")


def prune(folder: Path, most_bytes: int) -> None:
    """Removes the entries that were used longest ago."""
    with contextlib.suppress(OSError):  # another process may be doing the same
        sizes = {file: file.stat() for file in folder.glob("*-cache")}
        for file in sorted(sizes, key=lambda x: -max(sizes[x].st_atime, sizes[x].st_mtime)):
            if (most_bytes := most_bytes - sizes[file].st_size) < 0:
                file.unlink()


def remove_damaged(folder: Path, program: str) -> bool:
    """Among the entries of programs with this name. Returns whether there were any."""
    damaged = [x for x in folder.glob("*-cache") if x.name.startswith(program) and not _is_whole(x)]
    with contextlib.suppress(OSError):
        for file in damaged:
            file.unlink()
    return bool(damaged)


def _is_whole(file: Path) -> bool:
    try:
        return bool(decompress_executable(file.read_bytes()))
    except Exception:  # each compression library has an error of its own
        return False
