"""Threefry-2x32 with 20 rounds (Salmon et al., 2011), the generator behind `jax.random`.

It is written out here because JAX lowers its own version to a rolled loop on a CPU, which XLA can
neither fuse with its surroundings nor vectorize well. The output is the same, bit for bit.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl.backend.compiler import materialize, on_cpu

_ROTATIONS = ((13, 15, 26, 6), (17, 29, 16, 24))
_PARITY = np.uint32(0x1BD11BDA)


@jax.jit  # traced once for each shape, however often it is called
def threefry(key: tuple[Array, Array], counter: tuple[Array, Array]) -> tuple[Array, Array]:
    """Encrypts a 64-bit counter under a 64-bit key. All four uint32 arrays broadcast together."""
    schedule = (*key, key[0] ^ key[1] ^ _PARITY)
    left, right = counter[0] + key[0], counter[1] + key[1]
    for injection in range(1, 6):
        for rotation in _ROTATIONS[(injection - 1) % 2]:
            left = left + right
            right = ((right << rotation) | (right >> (32 - rotation))) ^ left
        left = left + schedule[injection % 3]
        right = right + (schedule[(injection + 1) % 3] + injection)
    return left, right


def both_words(left: Array, right: Array) -> Array:
    """Concatenates the two outputs of `threefry`, without evaluating it once for each."""
    if not on_cpu():
        return jnp.concatenate(jax.lax.optimization_barrier([left, right]))
    # On a CPU a loop has only one result, but a complex number holds two words.
    pair = materialize(jax.lax.complex(left.view(jnp.float32), right.view(jnp.float32)))
    return jnp.concatenate([pair.real, pair.imag]).view(jnp.uint32)
