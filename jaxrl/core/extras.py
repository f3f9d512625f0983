"""Importing a package that only some users need."""

import importlib
from typing import Any

from jaxrl.core.errors import InputError


class MissingExtraError(InputError, ImportError):
    """The message has the command that installs it."""


def require(module: str, extra: str | None = None) -> Any:
    """The module, which comes with the extra of this name, by default its own."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"{error.name} is not installed. "
            f'In the checkout of jaxrl, run: pip install ".[{extra or module}]"'
        ) from None
