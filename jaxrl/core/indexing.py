"""Indexing without the checks that would keep XLA from vectorising it. Indices must be in range."""

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxrl.core.backend import once


def row(array: ArrayLike, index: ArrayLike) -> Array:
    """`array[index]`, apart from the arithmetic before and after it, which it would slow down."""
    rows = jnp.asarray(array).at[once(index)]
    return once(rows.get(mode="promise_in_bounds", wrap_negative_indices=False))


def with_row(array: Array, index: ArrayLike, values: ArrayLike) -> Array:
    """`array.at[index].set(values)`."""
    return array.at[index].set(once(values), mode="promise_in_bounds", wrap_negative_indices=False)
