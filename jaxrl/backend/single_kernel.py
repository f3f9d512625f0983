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
# The operations that one kernel can hold, at full speed. A matrix product is not among them.
_INLINE = """
    abs add and atan2 bitcast_convert broadcast_in_dim case cbrt ceil clamp compare complex
    concatenate constant convert cosine divide dynamic_slice dynamic_update_slice erf erf_inv
    exponential exponential_minus_one floor gather if imag iota is_finite lgamma log log_plus_one
    logistic maximum minimum multiply negate next_after not optimization_barrier or pad popcnt power
    real reduce reduce_window remainder reshape return reverse round_nearest_afz round_nearest_even
    rsqrt scatter select shift_left shift_right_arithmetic shift_right_logical sign sine slice sqrt
    square subtract tan tanh transpose while xor
"""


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
    operations = re.findall(r"(?<!#)\b(?:stablehlo|chlo)\.(\w+)", jitted.lower(*shapes).as_text())
    return not {*operations} <= {*_INLINE.split()}
