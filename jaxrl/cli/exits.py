"""Converts errors into a single message and an exit status."""

import contextlib
from collections.abc import Iterator
from typing import NoReturn

import typer

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130


def fail(message: str, status: int = FAILED) -> NoReturn:
    """Prints an error message to standard error and exits with `status`."""
    typer.echo(f"error: {message}", err=True)
    raise typer.Exit(status) from None


@contextlib.contextmanager
def exit_codes() -> Iterator[None]:
    """Converts a command's errors into exit codes, and blocks imports from run directories."""
    from jaxrl.config.import_guard import outside_runs
    from jaxrl.core import InputError
    from jaxrl.core.errors import RunError

    try:
        with outside_runs():
            yield
    except InputError as error:
        fail(str(error), BAD_INPUT)
    except RunError as error:
        fail(" ".join([str(error), *getattr(error, "__notes__", ())]))
    except KeyboardInterrupt as error:
        typer.echo(" ".join(["interrupted.", *getattr(error, "__notes__", ())]), err=True)
        raise typer.Exit(INTERRUPTED) from None
