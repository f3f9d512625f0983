"""The `jaxrl` command: argument parsing and exit codes."""

from jaxrl.cli.commands import main

__all__ = ["main"]
