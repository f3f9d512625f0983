"""Compiling a whole program to one CPU kernel in JAX 0.10. Later versions do that for each loop."""

import math
import re
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax.experimental.xla_metadata import set_xla_metadata

from jaxrl.backend import cost
from jaxrl.backend.compiler import on_cpu

LARGEST = 2**17  # elements. The kernel may copy a larger array at each step.
_LIBRARY_CALL = re.compile(
    r"stablehlo\.(dot|convolution|sort|fft|cholesky|triangular_solve|custom_call)|chlo\.top_k"
)


def call_as_one_kernel(function: Callable[..., Any], *arguments: Any) -> Any:
    """Calls a function, as one kernel if it needs no library. `vmap` must not surround the call."""
    leaves, structure = jax.tree.flatten(arguments)
    if jax.__version_info__ >= (0, 11) or not on_cpu() or max(x.size for x in leaves) > LARGEST:
        return function(*arguments)

    # The compiler aborts on an argument that the kernel does not use. So it is given no empty one,
    # and it also returns an element of each of the others.
    @jax.jit
    def call(*filled: Any) -> Any:
        given = iter(filled)
        whole = [next(given) if x.size else jnp.zeros_like(x) for x in leaves]
        return function(*jax.tree.unflatten(structure, whole)), [x.ravel()[0] for x in filled]

    filled = [x for x in leaves if x.size]
    results = call(*filled)
    if not _needs_library(call, [jax.ShapeDtypeStruct(x.shape, x.dtype) for x in filled]):
        results = set_xla_metadata(results, xla_cpu_small_call="true", inlineable="false")
        results = jax.lax.optimization_barrier(results)  # JAX must not drop those elements.
    return results[0]


def _needs_library(jitted: Any, shapes: list[Any]) -> bool:
    for equation in cost.equations(jitted, *shapes):
        if equation.primitive.name.startswith("scatter"):
            indices: Any = equation.invars[1].aval
            if math.prod(indices.shape[:-1]) > 1:  # A single one becomes a plain write.
                return True
    return bool(_LIBRARY_CALL.search(jitted.lower(*shapes).as_text()))
