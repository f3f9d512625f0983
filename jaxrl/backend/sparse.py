"""Work that only a few instances need at a time, and that stays rare under `vmap`.

Left to itself, `vmap` turns a branch into a select and runs a loop as long as its longest member
needs, so that all members pay for what any one of them does.
"""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.custom_batching import custom_vmap

from jaxrl.backend.compiler import on_cpu
from jaxrl.backend.indexing import with_batch_axis

ACCELERATOR_ROWS = 1024  # An accelerator computes this many in the time of one.


@custom_vmap
def anywhere(flags: Array) -> Array:
    """Returns whether any flag is set, in any member. A `lax.cond` on that stays a branch."""
    return jnp.any(flags)


@anywhere.def_vmap
def _batched_anywhere(count: int, batched: list[bool], flags: Array) -> tuple[Array, bool]:
    return anywhere(flags), False


def map_where(
    function: Callable[[Any, Any], Any], shared: Any, inputs: Any, outputs: Any, wanted: Array
) -> Any:
    """Sets `outputs[i] = function(shared, inputs[i])` where `wanted[i]`, and computes few others.

    The wanted rows are packed into batches, under `vmap` those of all members together.

    Args:
        function: A function for one row. It must not close over a traced value.
        shared: A pytree that is the same for all rows.
        inputs: A pytree of `[rows, ...]` arrays.
        outputs: A pytree of `[rows, ...]` arrays.
        wanted: `bool[rows]`.
    """

    @custom_vmap
    def update(shared: Any, inputs: Any, outputs: Any, wanted: Array) -> Any:
        size = min(len(wanted), max(math.isqrt(len(wanted)), 1 if on_cpu() else ACCELERATOR_ROWS))
        ranks = jnp.cumsum(wanted)

        def update_batch(index: Array, outputs: Any) -> Any:
            rows = jnp.searchsorted(ranks, index * size + jnp.arange(size), side="right")
            own = jax.tree.map(lambda x: x.at[rows].get(mode="clip"), inputs)
            results = jax.vmap(function, (None, 0))(shared, own)
            return jax.tree.map(
                lambda x, y: x.at[rows].set(y, mode="drop", unique_indices=True), outputs, results
            )

        return jax.lax.fori_loop(0, -(-ranks[-1] // size), update_batch, outputs)

    @update.def_vmap
    def update_members(count: int, batched: Any, shared: Any, *rows: Any) -> Any:
        def of_member(shared: Any, row: Any) -> Any:
            own = jax.tree.map(lambda x, y: x[row[0]] if y else x, shared, batched[0])
            return function(own, row[1])

        stacked = with_batch_axis(count, tuple(batched[1:]), rows)
        inputs, outputs, wanted = jax.tree.map(lambda x: jax.lax.collapse(x, 0, 2), stacked)
        members = jnp.arange(len(wanted)) // (len(wanted) // count)
        outputs = map_where(of_member, shared, (members, inputs), outputs, wanted)
        outputs = jax.tree.map(lambda x, y: x.reshape(y.shape), outputs, stacked[1])
        return outputs, jax.tree.map(lambda _: True, outputs)

    return update(shared, inputs, outputs, wanted)
