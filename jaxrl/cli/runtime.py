"""The global settings that the command line makes for its own process. The library makes none."""

import sys
from pathlib import Path

from jaxrl.cli import cache
from jaxrl.engine import use_all_cores


def configure() -> None:
    """Uses every core, keeps compiled programs on disk, and finds the user's modules."""
    use_all_cores()
    cache.use()
    sys.path.append(str(Path.cwd()))
