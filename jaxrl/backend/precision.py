"""The precision of matrix products, and 64-bit arithmetic."""

import contextlib
from collections.abc import Iterator
from typing import Literal

import jax

from jaxrl.backend.compiler import on_cpu

Precision = Literal["float32", "tensorfloat32", "bfloat16"]


@contextlib.contextmanager
def matmul_precision(precision: Precision | None = None) -> Iterator[None]:
    """Sets the precision of the matrix products that are traced in this context.

    An accelerator's own default is coarser than float32. A CPU computes only in float32, and is
    slower if that is requested explicitly, so nothing is requested there.

    Args:
        precision: The precision. By default, the one that the caller has set in JAX, or float32.
    """
    chosen = None if on_cpu() else precision or "float32"
    if precision is None:
        chosen = jax.default_matmul_precision.value or chosen
    with jax.default_matmul_precision(chosen):
        yield


@contextlib.contextmanager
def float64() -> Iterator[None]:
    """Enables 64-bit arithmetic, on the host if the accelerator has none. Use outside `jit`."""
    with contextlib.ExitStack() as scopes:
        scopes.enter_context(jax.enable_x64(True))
        if jax.default_backend() not in ("cpu", "gpu"):
            scopes.enter_context(jax.default_device(jax.local_devices(backend="cpu")[0]))
        yield
