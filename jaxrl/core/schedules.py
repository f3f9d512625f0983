"""Time as an agent sees it: its budget, how much of that is spent, and what depends on it."""

import dataclasses

import jax.numpy as jnp
from flax import struct
from jax import Array
from jax.typing import ArrayLike

from jaxrl.core.counter import Counter64


@dataclasses.dataclass(frozen=True)
class Budget:
    """What one member will run: `steps` in all, summed over its `num_envs` instances."""

    steps: int
    num_envs: int


class Clock(struct.PyTreeNode):
    """The steps that a member has taken, out of its budget."""

    steps: Counter64
    budget: Budget = struct.field(pytree_node=False)

    @classmethod
    def start(cls, budget: Budget) -> "Clock":
        return cls(Counter64.of(0), budget)

    def advance(self, steps: int) -> "Clock":
        return self.replace(steps=self.steps.plus(steps))

    @property
    def progress(self) -> Array:
        """The share of the budget that is spent. It passes 1 if training goes on."""
        return self.steps.as_float() / float(self.budget.steps)


def linear(start: ArrayLike, end: ArrayLike, duration: ArrayLike, progress: ArrayLike) -> Array:
    """Moves from `start` to `end` while `progress` goes from 0 to `duration`, then stays."""
    share = jnp.where(jnp.less(progress, duration), jnp.divide(progress, duration), 1.0)
    return (1 - share) * start + share * end


def decayed(rate: ArrayLike, share: ArrayLike, progress: ArrayLike) -> Array:
    """A rate that loses `share` of itself, linearly, over the budget."""
    return linear(1.0, 1 - share, 1.0, progress) * rate


def periodic(phase: Array, steps: int, period: ArrayLike) -> tuple[Array, Array]:
    """Advances `phase` by `steps`; returns the new phase and whether a period ended.

    The overshoot is kept, so a period that `steps` does not divide is still right on average.
    """
    phase = phase + steps
    return phase % period, phase >= period
