"""Indexing without the bounds checks that keep XLA from vectorizing. Indices must be in range."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.custom_batching import custom_vmap
from jax.typing import ArrayLike
from numpy.typing import NDArray

from jaxrl.backend.compiler import materialize, on_cpu, on_gpu

Index = tuple[Array, ...]  # an array for each axis
FEW_CHOICES = 16
# JAX 0.10 ignores `materialize`, and would unpack a flag again for each of its users.
MAX_PACKED_FLAGS = 512 if jax.__version_info__ >= (0, 11) else 0


def gather(array: ArrayLike, index: ArrayLike | Index) -> Array:
    """Returns `array[index]`, kept out of the surrounding arithmetic, which it would slow down."""
    return materialize(fused_gather(array, index))


def fused_gather(array: ArrayLike, index: ArrayLike | Index) -> Array:
    """Returns `array[index]`, fused into the loop that uses it. This suits memory-bound loops."""
    rows = jnp.asarray(array).at[materialize(index)]
    return rows.get(mode="promise_in_bounds", wrap_negative_indices=False)


def choose(array: Array, index: Array) -> Array:
    """Returns `array[index]`. Among few it selects, which fuses better than a gather does.

    Among few, `index` may also have the shape of `array[0]`, and then chooses for each element.
    """
    return jax.lax.select_n(index, *array) if len(array) <= FEW_CHOICES else gather(array, index)


def flag_at(flags: NDArray[np.bool_], index: Array) -> Array:
    """Returns `flags[index]` for a constant vector. A short one is read as the bits of numbers.

    That is arithmetic, which is vectorized and fused with its surroundings, unlike a gather.
    """
    if len(flags) > MAX_PACKED_FLAGS:
        return gather(flags, index)
    words = np.packbits(np.pad(flags, (0, -len(flags) % 32)), bitorder="little").view("<i4")
    index = materialize(index)
    word = sum(jnp.where(index >> 5 == place, x, 0) for place, x in enumerate(words) if x)
    return materialize(word >> (index & 31) & 1) == 1


def scatter(array: Array, index: ArrayLike | Index, values: Array) -> Array:
    """Returns `array.at[index].set(values)`. An index that is repeated must repeat its value."""
    return array.at[index].set(
        materialize(values),
        mode="promise_in_bounds",
        wrap_negative_indices=False,
        unique_indices=on_gpu(),  # or it sorts them, to be deterministic
    )


def gather_elements(array: Array, index: Index) -> Array:
    """Reads single elements of an array.

    Args:
        array: An array of any rank.
        index: An integer array for each axis, all of one shape. Indices are clipped to their range.

    Returns:
        The elements, in the shape of the index arrays.
    """
    if on_cpu():
        return _gather_flat(array.ravel(), _flat_index(array, index))
    index = _clipped(array, index)
    if array.ndim == 1 or array.shape[-1] > FEW_CHOICES:
        return gather(array, index)
    # A GPU reads a short row as fast, and needs no kernel to assemble an index that a write shares.
    return choose(jnp.moveaxis(gather(array, index[:-1]), -1, 0), index[-1])


def scatter_elements(array: Array, index: Index, values: Array) -> Array:
    """Writes single elements of an array.

    Args:
        array: An array of any rank.
        index: An integer array for each axis, all of one shape. Indices are clipped to their range.
        values: The new elements, in the shape of the index arrays.

    Returns:
        The updated array.
    """
    if on_cpu():
        return _scatter_flat(array.ravel(), _flat_index(array, index), values).reshape(array.shape)
    return scatter(array, _clipped(array, index), values)


def _clipped(array: Array, index: Index) -> Index:
    return tuple(jnp.clip(x, 0, n - 1) for x, n in zip(index, array.shape, strict=True))


# A CPU is several times as fast with one flat index, so under `vmap` the arrays of all members are
# indexed as one. A GPU would copy an array to flatten it.


def _flat_index(array: Array, index: Index) -> Array:
    return jnp.ravel_multi_index(index, array.shape, mode="clip")


@custom_vmap
def _gather_flat(array: Array, index: Array) -> Array:
    return gather(array, index)


@custom_vmap
def _scatter_flat(array: Array, index: Array, values: Array) -> Array:
    return scatter(array, index, values)


@_gather_flat.def_vmap
def _batched_gather(count: int, batched: list[bool], *arguments: Array) -> tuple[Array, bool]:
    array, index = with_batch_axis(count, tuple(batched), arguments)
    if array.size > jnp.iinfo(jnp.int32).max:
        return jax.vmap(gather)(array, index), True
    return _gather_flat(array.ravel(), _joint_index(array, index)).reshape(index.shape), True


@_scatter_flat.def_vmap
def _batched_scatter(count: int, batched: list[bool], *arguments: Array) -> tuple[Array, bool]:
    array, index, values = with_batch_axis(count, tuple(batched), arguments)
    if array.size > jnp.iinfo(jnp.int32).max:
        return jax.vmap(scatter)(array, index, values), True
    written = _scatter_flat(array.ravel(), _joint_index(array, index), values.ravel())
    return written.reshape(array.shape), True


def with_batch_axis(count: int, batched: Any, tree: Any) -> Any:
    """Gives the leaves that are not `batched` a leading axis too, for a `custom_vmap` rule."""
    return jax.tree.map(lambda x, has: x if has else jax.lax.broadcast(x, [count]), tree, batched)


def _joint_index(arrays: Array, indices: Array) -> Array:
    members = jax.lax.broadcasted_iota(indices.dtype, indices.shape, 0)
    return (members * arrays.shape[1] + indices).ravel()
