"""What has to be said differently to a CPU and to an accelerator."""

import contextlib
from collections.abc import Iterator
from typing import Literal, TypeVar

import jax

Tree = TypeVar("Tree")
Precision = Literal["float32", "tensorfloat32", "bfloat16"]


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def once(values: Tree) -> Tree:
    """The same values, which a CPU then computes once, in a vectorised loop of their own.

    Otherwise XLA computes them again inside each of their users, and one by one if that user is a
    gather. An accelerator has arithmetic to spare, and prefers fewer kernels.
    """
    return jax.lax.optimization_barrier(values) if on_cpu() else values


@contextlib.contextmanager
def multiplying_in(precision: Precision) -> Iterator[None]:
    """For the matrix products traced inside. An accelerator's own default is below float32."""
    # A CPU always multiplies in float32, and takes a slower way if it is told to.
    with jax.default_matmul_precision(None if on_cpu() else precision):
        yield


@contextlib.contextmanager
def float64() -> Iterator[None]:
    """Computes in 64 bits; on the host, if the accelerator has none. Enter it outside `jit`."""
    with contextlib.ExitStack() as scopes:
        scopes.enter_context(jax.enable_x64(True))
        if jax.default_backend() not in ("cpu", "gpu"):
            scopes.enter_context(jax.default_device(jax.local_devices(backend="cpu")[0]))
        yield
