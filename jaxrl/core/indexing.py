"""Indexing without the checks that would keep XLA from vectorising it. Indices must be in range."""

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike


def row(array: ArrayLike, index: ArrayLike) -> Array:
    """`array[index]`."""
    return jnp.asarray(array).at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)


def with_row(array: Array, index: ArrayLike, values: ArrayLike) -> Array:
    """`array.at[index].set(values)`."""
    return array.at[index].set(values, mode="promise_in_bounds", wrap_negative_indices=False)
