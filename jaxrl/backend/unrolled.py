"""Reductions of a vector, written out where it is short.

Under `vmap`, XLA makes a pass of its own for each reduction over a few actions. Written out, they
fuse with their neighbours and are vectorised across the batch.
"""

import functools

import jax.numpy as jnp
from jax import Array

MAX_LENGTH = 16


def max(vector: Array) -> Array:
    return jnp.max(vector) if len(vector) > MAX_LENGTH else functools.reduce(jnp.maximum, vector)


def sum(vector: Array) -> Array:
    vector = jnp.int32(vector) if vector.dtype == bool else vector
    return jnp.sum(vector) if len(vector) > MAX_LENGTH else functools.reduce(jnp.add, vector)


def count(vector: Array, value: Array) -> Array:
    """How many elements equal `value`, as a float."""
    if len(vector) > MAX_LENGTH:
        return jnp.sum(vector == value, dtype=jnp.float32)
    return functools.reduce(jnp.add, (jnp.float32(x == value) for x in vector))
