"""A ring buffer on the device, for any pytree of arrays."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

from jaxrl.backend.indexing import gather
from jaxrl.core import noise


class Replay(struct.PyTreeNode):
    """The latest `capacity` items.

    An item is packed into one row for each width of element, usually just the one of four bytes.
    Adding is then a single write in place, and sampling a single gather.
    """

    rows: dict[int, Array]  # bytes in an element -> unsigned [slots, elements]
    cursor: Array  # the next slot to write
    size: Array  # how many slots before the cursor hold items; negative while some are skipped
    capacity: int = struct.field(pytree_node=False)
    structure: Any = struct.field(pytree_node=False)
    leaves: tuple[jax.ShapeDtypeStruct, ...] = struct.field(pytree_node=False)

    @classmethod
    def empty(cls, batch: Any, capacity: int, skip: int = 0) -> "Replay":
        """A buffer for batches shaped like `batch`. The first `skip` items are never sampled."""
        arrays, structure = jax.tree.flatten(batch)
        leaves = tuple(jax.ShapeDtypeStruct(array.shape[1:], array.dtype) for array in arrays)
        slots = slots_for(capacity, len(arrays[0]))
        rows = {
            width: jnp.zeros((slots, packed.shape[1]), packed.dtype)
            for width, packed in _pack(arrays).items()
        }
        return cls(rows, jnp.int32(0), jnp.int32(-skip), capacity, structure, leaves)

    @property
    def slots(self) -> int:
        return len(next(iter(self.rows.values())))

    def add(self, batch: Any) -> "Replay":
        """Stores a batch of items over the oldest ones."""
        arrays = jax.tree.leaves(batch)
        rows = {
            width: jax.lax.dynamic_update_slice_in_dim(self.rows[width], new, self.cursor, 0)
            for width, new in _pack(arrays).items()
        }
        return self.replace(
            rows=rows,
            cursor=(self.cursor + len(arrays[0])) % self.slots,
            size=jnp.minimum(self.size + len(arrays[0]), self.capacity),
        )

    def sample(self, bits: Array) -> Any:
        """A uniform sample with replacement, of `n` items for `noise.Bits((2, n))`."""
        return self.at(self._slot(noise.below(bits, jnp.maximum(self.size, 1))))

    def at(self, slots: Array) -> Any:
        rows = {width: gather(stored, slots) for width, stored in self.rows.items()}
        return self.structure.unflatten(_unpack(rows, self.leaves))

    def touched(self, count: int) -> tuple[Array, Array]:
        """The slots that adding `count` items has filled or let go, and which of them are held."""
        ages = np.union1d(np.arange(count), np.arange(self.capacity, self.slots)).astype(np.int32)
        return self._slot(jnp.asarray(ages)), self.size > ages

    def _slot(self, age: Array) -> Array:
        slot = self.cursor - 1 - age
        return jnp.where(slot < 0, slot + self.slots, slot)


def slots_for(capacity: int, batch: int) -> int:
    """A whole number of batches, so that no write wraps around."""
    return -(-capacity // batch) * batch


def _pack(arrays: list[Array]) -> dict[int, Array]:
    columns: dict[int, list[Array]] = {}
    for array in arrays:
        width = array.dtype.itemsize
        columns.setdefault(width, []).append(array.reshape(len(array), -1).view(f"u{width}"))
    return {width: jnp.concatenate(group, axis=1) for width, group in columns.items()}


def _unpack(rows: dict[int, Array], leaves: tuple[jax.ShapeDtypeStruct, ...]) -> list[Array]:
    arrays, used = [], dict.fromkeys(rows, 0)
    for leaf in leaves:
        width = np.dtype(leaf.dtype).itemsize
        start, used[width] = used[width], used[width] + math.prod(leaf.shape)
        columns = rows[width][:, start : used[width]]
        arrays.append(columns.view(leaf.dtype).reshape(len(columns), *leaf.shape))
    return arrays
