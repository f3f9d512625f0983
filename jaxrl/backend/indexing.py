"""Indexing without the checks that would keep XLA from vectorising it. Indices must be in range."""

import jax
import jax.numpy as jnp
from jax import Array
from jax.custom_batching import custom_vmap
from jax.typing import ArrayLike

from jaxrl.backend.compiler import materialize, on_cpu

Index = tuple[Array, ...]  # an array for each axis


def gather(array: ArrayLike, index: ArrayLike | Index) -> Array:
    """`array[index]`, apart from the arithmetic before and after it, which it would slow down."""
    return materialize(fused_gather(array, index))


def fused_gather(array: ArrayLike, index: ArrayLike | Index) -> Array:
    """`array[index]` inside the loop that uses it, for one that waits for memory."""
    rows = jnp.asarray(array).at[materialize(index)]
    return rows.get(mode="promise_in_bounds", wrap_negative_indices=False)


def scatter(array: Array, index: ArrayLike | Index, values: Array) -> Array:
    """`array.at[index].set(values)`."""
    return array.at[index].set(
        materialize(values),
        mode="promise_in_bounds",
        wrap_negative_indices=False,
        unique_indices=values.size == 1,  # or else a GPU sorts them, to be repeatable
    )


def gather_elements(array: Array, index: Index) -> Array:
    """Single elements. An index past an end is taken to be at it."""
    if on_cpu():
        return _flat_entries(array.ravel(), _flat(array, index))
    return gather(array, _clipped(array, index))


def scatter_elements(array: Array, index: Index, values: Array) -> Array:
    if on_cpu():
        return _with_flat_entries(array.ravel(), _flat(array, index), values).reshape(array.shape)
    return scatter(array, _clipped(array, index), values)


def _clipped(array: Array, index: Index) -> Index:
    return tuple(jnp.clip(x, 0, n - 1) for x, n in zip(index, array.shape, strict=True))


# A CPU is several times as fast with one flat index, so under `vmap` the arrays of all members are
# indexed as one. A GPU would copy an array to flatten it.


def _flat(array: Array, index: Index) -> Array:
    return jnp.ravel_multi_index(index, array.shape, mode="clip")


@custom_vmap
def _flat_entries(array: Array, index: Array) -> Array:
    return gather(array, index)


@custom_vmap
def _with_flat_entries(array: Array, index: Array, values: Array) -> Array:
    return scatter(array, index, values)


@_flat_entries.def_vmap
def _entries_of_members(count: int, batched: list[bool], *arguments: Array) -> tuple[Array, bool]:
    array, index = _stacked(count, batched, arguments)
    if array.size > jnp.iinfo(jnp.int32).max:
        return jax.vmap(gather)(array, index), True
    return _flat_entries(array.ravel(), _joint(array, index)).reshape(index.shape), True


@_with_flat_entries.def_vmap
def _with_entries_of_members(
    count: int, batched: list[bool], *arguments: Array
) -> tuple[Array, bool]:
    array, index, values = _stacked(count, batched, arguments)
    if array.size > jnp.iinfo(jnp.int32).max:
        return jax.vmap(scatter)(array, index, values), True
    written = _with_flat_entries(array.ravel(), _joint(array, index), values.ravel())
    return written.reshape(array.shape), True


def _stacked(count: int, batched: list[bool], arrays: tuple[Array, ...]) -> list[Array]:
    pairs = zip(arrays, batched, strict=True)
    return [x if stacked else jnp.broadcast_to(x, (count, *x.shape)) for x, stacked in pairs]


def _joint(arrays: Array, indices: Array) -> Array:
    members = jax.lax.broadcasted_iota(indices.dtype, indices.shape, 0)
    return (members * arrays.shape[1] + indices).ravel()
