"""Configures global state for the command line's process. The library itself changes none."""

import sys
from pathlib import Path

from jaxrl.cli import cache
from jaxrl.engine import use_all_cores


def configure() -> None:
    """Enables all CPU cores, the compilation cache and imports from the working directory."""
    use_all_cores()
    cache.use()
    sys.path.append(str(Path.cwd()))
