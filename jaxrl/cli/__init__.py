"""Implements the `jaxrl` command, including its argument parsing and exit codes."""

from jaxrl.cli.commands import main

__all__ = ["main"]
