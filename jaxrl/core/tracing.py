"""Readable messages for the errors that occur while a user's own code is traced."""

import contextlib
import dataclasses
import functools
import sysconfig
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxrl.core.errors import FieldError, InputError

# JAX may be installed outside the site-packages of a virtual environment that inherits it.
_ROOTS = [str(Path(file).parents[1]) for file in (jax.__file__, __file__)]
_LIBRARIES = (sysconfig.get_path("purelib"), *_ROOTS)
_ADVICE = {
    jax.errors.TracerBoolConversionError: (
        "uses `if`, `while`, `and`, `or`, `not`, `min` or `max` on a value that is known only when "
        "the compiled program runs. Use jnp.where, &, |, ~, jnp.minimum or jax.lax.while_loop"
    ),
    jax.errors.TracerArrayConversionError: (
        "hands a traced value to NumPy. Use jax.numpy, and jnp.asarray(table)[index] for a look-up"
    ),
    jax.errors.TracerIntegerConversionError: (
        "indexes a Python list, or counts a loop, by a traced value. Use jnp.asarray(list)[index] "
        "or jax.lax.fori_loop"
    ),
    jax.errors.NonConcreteBooleanIndexError: (
        "selects by a traced mask, which would change a shape. Use jnp.where"
    ),
    jax.errors.ConcretizationTypeError: (
        "needs a Python number from a traced value, as int(), float() and math do. Use jax.numpy"
    ),
}


class ContractError(Exception):
    """User code broke a contract. The message continues a sentence that begins with its name."""


@contextlib.contextmanager
def explain_errors(name: str, key: str | None = None) -> Iterator[None]:
    """Converts any error in the enclosed code into an `InputError` that its author can act on.

    Args:
        name: The name of the code, such as `MyEnv.step`, with which the message begins.
        key: The field that holds the code, if any. The error is then a `FieldError`.
    """
    input_error = InputError if key is None else functools.partial(FieldError, key)
    try:
        yield
    except ContractError as error:
        raise input_error(f"{name} {error}") from None
    except InputError:
        raise
    except dataclasses.FrozenInstanceError as error:
        raise input_error(f"{name} {error}. Keep what changes in the state.") from None
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [x for x in frames[1:] if x.line and not x.filename.startswith(_LIBRARIES)]
        where = f"\n  {own[-1].filename}, line {own[-1].lineno}: {own[-1].line}" if own else ""
        advice = next((text for kind, text in _ADVICE.items() if isinstance(error, kind)), None)
        if advice is None:
            cause = f"{type(error).__name__}: {error}".partition("\n")[0]
            raise input_error(f"{name} raised {cause}{where}") from error
        raise input_error(
            f"{name} {advice}. A float field is traced too, unless it is static=True.{where}"
        ) from None


def expect_shapes(result: Any, shapes: Any, message: str) -> Any:
    """Returns what a user's method returned, or raises `InputError` unless it has these shapes."""
    if (found := jax.tree.map(np.shape, result)) != shapes:
        raise InputError(f"{message}, and it returned the shape {found}.")
    return result
