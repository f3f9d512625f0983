"""Sampling the slots of a replay buffer in proportion to their priorities (Schaul et al., 2016)."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl.backend.indexing import gather, scatter
from jaxrl.core import noise

FAN_OUT = 16  # a node's children fill one line of the cache


class SumTree(NamedTuple):
    """A tree of priorities. Nodes are summed anew from their children, so no rounding builds up.

    Attributes:
        levels: Each `[nodes * FAN_OUT]`, from the slots up to the children of the root.
        highest: The highest priority that any slot has had.
    """

    levels: tuple[Array, ...]
    highest: Array

    @classmethod
    def empty(cls, slots: int) -> "SumTree":
        """Returns a tree in which each of `slots` slots has the priority 0."""
        sizes = (math.ceil(slots / FAN_OUT ** (x + 1)) * FAN_OUT for x in range(depth(slots)))
        return cls(tuple(jnp.zeros(size, jnp.float32) for size in sizes), jnp.float32(1))

    def get(self, slots: Array) -> Array:
        """Returns the `[n]` priorities of `int[n]` slots."""
        return gather(self.levels[0], slots)

    def set(self, slots: Array, priorities: Array) -> "SumTree":
        """Gives `int[n]` slots these `[n]` priorities."""
        levels = [scatter(self.levels[0], slots, jnp.float32(priorities))]
        for level in self.levels[1:]:
            slots //= FAN_OUT
            sums = jnp.sum(_children(levels[-1], slots), axis=1)
            levels.append(scatter(level, slots, sums))
        return SumTree(tuple(levels), jnp.maximum(self.highest, jnp.float32(priorities.max())))

    def sample(self, uniforms: Array) -> Array:
        """Samples `n` slots in proportion to their priorities, given `[depth, n]` uniform draws.

        With a draw for each level, float32 is fine enough for any number of slots.
        """
        nodes = jnp.zeros(uniforms.shape[1], jnp.int32)
        for level, uniform in zip(reversed(self.levels), uniforms, strict=True):
            child = jax.vmap(noise.sample)(_children(level, nodes), uniform)
            nodes = jnp.minimum(nodes * FAN_OUT + child, len(level) - 1)
        return nodes


def depth(slots: int) -> int:
    """Returns the number of levels in a tree of `slots` slots."""
    return next(levels for levels in range(1, 32) if FAN_OUT**levels >= slots)


def _children(level: Array, nodes: Array) -> Array:
    return level.reshape(-1, FAN_OUT).at[nodes].get(mode="clip")
