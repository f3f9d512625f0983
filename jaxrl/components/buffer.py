"""A replay buffer on the device, for any pytree of arrays."""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array
from jax.typing import ArrayLike

from jaxrl.backend.indexing import gather
from jaxrl.components.sum_tree import SumTree
from jaxrl.core import noise
from jaxrl.core.tracing import expect_shapes


class Batch(NamedTuple):
    """A sample from a replay buffer.

    Attributes:
        experiences: A pytree of `[batch_size, ...]` arrays.
        slots: `[batch_size]`, where each experience is stored.
        weights: `[batch_size]` factors on the experiences' losses, or a scalar.
    """

    experiences: Any
    slots: Any = None
    weights: ArrayLike = 1.0

    def mean(self, losses: Array) -> Array:
        """Returns the mean of `[batch_size]` losses times their weights."""
        if jnp.ndim(self.weights):
            expect_shapes(self.weights, losses.shape, "`sample` should give [batch_size] weights")
        return jnp.mean(self.weights * losses)


class ReplayBuffer(struct.PyTreeNode):
    """A ring buffer of the latest `capacity` experiences.

    An experience is packed into one row for each element size, usually just that of four bytes.
    Adding is then a single write in place, and sampling a single gather.

    Attributes:
        size: The number of experiences that it holds. It is negative while some are being skipped.
        capacity: The most that it holds.
        priorities: The priority of each slot, or None if sampling is not prioritized.
    """

    rows: dict[int, Array]  # bytes in an element -> unsigned [slots, elements]
    cursor: Array  # the next slot to write
    size: Array
    priorities: SumTree | None
    capacity: int = struct.field(pytree_node=False)
    structure: Any = struct.field(pytree_node=False)
    leaves: tuple[jax.ShapeDtypeStruct, ...] = struct.field(pytree_node=False)

    @classmethod
    def empty(
        cls, example: Any, capacity: int, skip: int = 0, prioritized: bool = False
    ) -> "ReplayBuffer":
        """Returns an empty buffer.

        Args:
            example: A pytree of `[count, ...]` arrays, shaped like what each `add` is given.
            capacity: The most experiences to hold.
            skip: How many of the first experiences are placeholders, never to be sampled.
            prioritized: Whether to keep a priority for each slot.
        """
        arrays, structure = jax.tree.flatten(example)
        leaves = tuple(jax.ShapeDtypeStruct(array.shape[1:], array.dtype) for array in arrays)
        slots = num_slots(capacity, len(arrays[0]))
        rows = {
            width: jnp.zeros((slots, packed.shape[1]), packed.dtype)
            for width, packed in _pack(arrays).items()
        }
        priorities = SumTree.empty(slots) if prioritized else None
        return cls(rows, jnp.int32(0), jnp.int32(-skip), priorities, capacity, structure, leaves)

    def add(self, experiences: Any) -> "ReplayBuffer":
        """Stores `[count]` experiences over the oldest ones, with the highest priority so far."""
        arrays = jax.tree.leaves(experiences)
        count = len(arrays[0])
        rows = {
            width: jax.lax.dynamic_update_slice_in_dim(self.rows[width], new, self.cursor, 0)
            for width, new in _pack(arrays).items()
        }
        size = jnp.minimum(self.size + count, self.capacity)
        added = self.replace(rows=rows, cursor=(self.cursor + count) % self._slots, size=size)
        if self.priorities is None:
            return added
        # The slots that were just filled, and those that have aged beyond the capacity.
        ages = jnp.int32(np.union1d(np.arange(count), np.arange(self.capacity, self._slots)))
        priorities = jnp.where(ages < size, self.priorities.highest, 0.0)
        return added.replace(priorities=self.priorities.set(added._slot(ages), priorities))

    def sample(self, bits: Array) -> Batch:
        """Samples `n` experiences uniformly with replacement, given `noise.Bits((2, n))`."""
        return self.at(self._slot(noise.below(bits, jnp.maximum(self.size, 1))))

    def by_age(self, ages: Array) -> Batch:
        """Returns the experiences of `int[n]` ages, from 0 for the newest to `size - 1`.

        An age outside that range is clipped to it.
        """
        return self.at(self._slot(jnp.clip(ages, 0, jnp.maximum(self.size - 1, 0))))

    def at(self, slots: Array) -> Batch:
        """Returns the experiences in `int[n]` slots."""
        rows = {width: gather(stored, slots) for width, stored in self.rows.items()}
        return Batch(self.structure.unflatten(_unpack(rows, self.leaves)), slots)

    @property
    def _slots(self) -> int:
        return len(next(iter(self.rows.values())))

    def _slot(self, age: Array) -> Array:
        slot = self.cursor - 1 - age
        return jnp.where(slot < 0, slot + self._slots, slot)


def num_slots(capacity: int, count: int) -> int:
    """Rounds `capacity` up to whole writes of `count` experiences, so that none wraps around."""
    return -(-capacity // count) * count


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
