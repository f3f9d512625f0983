"""The global settings that the command line makes for its own process. The library makes none."""

import os
import sys
from pathlib import Path

import jax

from jaxrl.engine import use_all_cores


def configure() -> None:
    """Uses every core, keeps compiled programs on disk, and finds the user's modules."""
    use_all_cores()
    if jax.config.values["jax_compilation_cache_dir"] is None:
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "jaxrl"
        jax.config.update("jax_compilation_cache_dir", str(cache))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    sys.path.append(str(Path.cwd()))
