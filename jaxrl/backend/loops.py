"""Arranging a loop so that its passes cost few kernels."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from jaxrl.backend import cost
from jaxrl.backend.compiler import on_cpu

CPU_LANES = 8  # Members in one vector. A remainder runs one by one, which costs more than padding.
BLOCK_WORDS, ACCELERATOR_BLOCK_PASSES = 2**14, 32
# The passes to unroll, by the most equations in one. Compile time grows faster than their product.
UNROLLED_PASSES = {400: 8, 1000: 4}
PACKED_WORDS = 32

_WORDS = jnp.float32, jnp.int32, jnp.uint32


def repeat(
    lower: ArrayLike,
    upper: ArrayLike,
    body: Callable[[Any, Any], Any],
    carry: Any,
    packed: bool = False,
) -> Any:
    """Works like `lax.fori_loop`, with fewer kernels in each pass.

    The loop carries its condition, which is then computed along with the index. If it is `packed`,
    an accelerator also carries all small arrays as one, and updates them in one kernel.
    """
    pack, unpack = _packing(carry, PACKED_WORDS if packed and not on_cpu() else 0)

    def run(state: Any) -> Any:
        _, index, carry = state
        return index + 1 < upper, index + 1, pack(body(index, unpack(carry)))

    start = jnp.less(lower, upper), jnp.int32(lower), pack(carry)
    return unpack(jax.lax.while_loop(lambda state: state[0], run, start)[2])


def _packing(like: Any, most: int) -> tuple[Callable[[Any], Any], Callable[[Any], Any]]:
    """Returns functions that join, and split again, the 32-bit leaves of up to `most` elements."""
    leaves, structure = jax.tree.flatten(like)
    small = {place: x for place, x in enumerate(leaves) if x.dtype in _WORDS and 0 < x.size <= most}
    if not small:
        return lambda tree: tree, lambda tree: tree

    def pack(tree: Any) -> Any:
        others = dict(enumerate(jax.tree.leaves(tree)))
        parts = [jnp.asarray(others.pop(place), x.dtype).ravel() for place, x in small.items()]
        return jnp.concatenate([x.view(jnp.uint32) for x in parts]), others

    def unpack(packed: Any) -> Any:
        parts, found = jax.lax.split(packed[0], [x.size for x in small.values()]), dict(packed[1])
        for (place, x), part in zip(small.items(), parts, strict=True):
            found[place] = part.view(x.dtype).reshape(x.shape)
        return jax.tree.unflatten(structure, [found[place] for place in range(len(leaves))])

    return pack, unpack


def unrolled_passes(body: Callable[..., Any], *arguments: Any) -> int:
    """Returns how many passes of a loop to unroll, so that an accelerator fuses them."""
    if on_cpu():
        return 1
    size = sum(1 for _ in cost.equations(body, *arguments))
    return next((passes for most, passes in UNROLLED_PASSES.items() if size <= most), 1)


def block_size(inputs: Any, width: int) -> int:
    """Returns for how many passes to compute their `inputs` at once, with `width` members.

    On a CPU a block fills the vector units and stays in the cache. Many members fill them alone,
    and a block would then only be a short innermost axis. On an accelerator a block saves kernels,
    and does not depend on the width, so that memory stays proportional to that.
    """
    passes = BLOCK_WORDS // max(1, sum(leaf.size for leaf in jax.tree.leaves(inputs)))
    if on_cpu():
        return 1 if width >= CPU_LANES**2 else max(1, passes // width)
    return max(1, min(ACCELERATOR_BLOCK_PASSES, passes))
