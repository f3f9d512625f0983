"""Reductions of a vector that are unrolled when the vector is short.

Under `vmap`, XLA makes a separate pass for each reduction over a few actions. Unrolled, the
reductions fuse with their neighbors and are vectorized across the batch.
"""

import functools

import jax.numpy as jnp
from jax import Array

MAX_LENGTH = 16


def max(vector: Array) -> Array:
    """Returns the largest element."""
    return jnp.max(vector) if len(vector) > MAX_LENGTH else functools.reduce(jnp.maximum, vector)


def sum(vector: Array) -> Array:
    """Returns the sum of the elements, counting booleans as integers."""
    vector = jnp.int32(vector) if vector.dtype == bool else vector
    return jnp.sum(vector) if len(vector) > MAX_LENGTH else functools.reduce(jnp.add, vector)


def count(vector: Array, value: Array) -> Array:
    """Returns the number of elements that equal `value`, as a float."""
    if len(vector) > MAX_LENGTH:
        return jnp.sum(vector == value, dtype=jnp.float32)
    return functools.reduce(jnp.add, (jnp.float32(x == value) for x in vector))
