"""Reductions of a vector that are unrolled when the vector is short.

Under `vmap`, XLA makes a separate pass for each reduction over a few actions. Unrolled, the
reductions fuse with their neighbors and are vectorized across the batch.
"""

import functools
from collections.abc import Callable

import jax.numpy as jnp
from jax import Array

MAX_LENGTH = 16


def map(function: Callable[..., Array], *vectors: Array) -> Array:
    """Applies an elementwise function to vectors of one length."""
    if len(vectors[0]) > MAX_LENGTH:
        return function(*vectors)
    return jnp.stack([function(*elements) for elements in zip(*vectors, strict=True)])


def max(vector: Array) -> Array:
    """Returns the largest element."""
    return jnp.max(vector) if len(vector) > MAX_LENGTH else functools.reduce(jnp.maximum, vector)


def argmax(vector: Array) -> Array:
    """Returns the index of the first of the largest elements."""
    if len(vector) > MAX_LENGTH:
        return jnp.argmax(vector)
    index, best = jnp.int32(0), vector[0]
    for position in range(1, len(vector)):
        index = jnp.where(vector[position] > best, position, index)
        best = jnp.maximum(best, vector[position])
    return index


def sum(vector: Array) -> Array:
    """Returns the sum of the elements, counting booleans as integers."""
    vector = jnp.int32(vector) if vector.dtype == bool else vector
    return jnp.sum(vector) if len(vector) > MAX_LENGTH else functools.reduce(jnp.add, vector)


def count(vector: Array, value: Array) -> Array:
    """Returns the number of elements that equal `value`, as a float."""
    if len(vector) > MAX_LENGTH:
        return jnp.sum(vector == value, dtype=jnp.float32)
    return functools.reduce(jnp.add, (jnp.float32(x == value) for x in vector))
