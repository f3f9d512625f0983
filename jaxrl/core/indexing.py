"""Indexing without the checks that would keep XLA from vectorising it. Indices must be in range."""

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxrl.core.backend import on_cpu, once

Index = tuple[Array, ...]  # an array for each axis


def row(array: ArrayLike, index: ArrayLike | Index) -> Array:
    """`array[index]`, apart from the arithmetic before and after it, which it would slow down."""
    return once(fused_row(array, index))


def fused_row(array: ArrayLike, index: ArrayLike | Index) -> Array:
    """`array[index]` inside the loop that uses it, for one that waits for memory."""
    rows = jnp.asarray(array).at[once(index)]
    return rows.get(mode="promise_in_bounds", wrap_negative_indices=False)


def with_row(array: Array, index: ArrayLike | Index, values: Array) -> Array:
    """`array.at[index].set(values)`."""
    return array.at[index].set(
        once(values),
        mode="promise_in_bounds",
        wrap_negative_indices=False,
        unique_indices=values.size == 1,  # or else a GPU sorts them, to be repeatable
    )


def entries(array: Array, index: Index) -> Array:
    """Single elements. An index past an end is taken to be at it."""
    return row(*_addressed(array, index))


def with_entries(array: Array, index: Index, values: Array) -> Array:
    return with_row(*_addressed(array, index), values).reshape(array.shape)


def _addressed(array: Array, index: Index) -> tuple[Array, Array | Index]:
    """A CPU is faster with one flat index. A GPU would copy the whole array to flatten it."""
    if on_cpu():
        return array.ravel(), jnp.ravel_multi_index(index, array.shape, mode="clip")
    return array, tuple(jnp.clip(x, 0, n - 1) for x, n in zip(index, array.shape, strict=True))
