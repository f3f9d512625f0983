"""Imports of optional dependencies."""

import importlib
from typing import Any

from jaxrl.core.errors import InputError


class MissingExtraError(InputError, ImportError):
    """An optional dependency is missing. The message gives the command that installs it."""


def require(module: str, extra: str | None = None) -> Any:
    """Imports an optional dependency.

    Args:
        module: The name of the module.
        extra: The extra of jaxrl that installs it, if that has another name than the module.

    Returns:
        The module.

    Raises:
        MissingExtraError: If it is not installed.
    """
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        fix = f'In the checkout of jaxrl, run: pip install ".[{extra or module}]"'
        raise MissingExtraError(f"{error.name} is not installed. {fix}") from None
