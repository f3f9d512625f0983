"""Runs the command line as `python -m jaxrl.cli`, for when `jaxrl` is not on the path."""

from jaxrl.cli import main

main()
