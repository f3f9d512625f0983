"""An agent's training budget, its progress through that budget, and schedules based on it."""

import dataclasses

import jax.numpy as jnp
from flax import struct
from jax import Array
from jax.typing import ArrayLike

from jaxrl.core.counter import Counter64


@dataclasses.dataclass(frozen=True)
class Budget:
    """How long one member trains, and on how many environment instances.

    Attributes:
        steps: The total number of environment steps, summed over the instances.
        num_envs: The number of instances.
    """

    steps: int
    num_envs: int


class Clock(struct.PyTreeNode):
    """A step counter that an agent keeps in its state, to drive its schedules.

    Attributes:
        steps: The number of environment steps so far, as a 64-bit counter.
        budget: The member's budget.
    """

    steps: Counter64
    budget: Budget = struct.field(pytree_node=False)

    @classmethod
    def start(cls, budget: Budget) -> "Clock":
        """Creates a clock at step 0.

        Args:
            budget: The budget that `Agent.init` receives.

        Returns:
            The clock.
        """
        return cls(Counter64.of(0), budget)

    def advance(self, steps: int) -> "Clock":
        """Counts more steps.

        Args:
            steps: The number of environment steps to add, summed over the instances.

        Returns:
            The advanced clock.
        """
        return self.replace(steps=self.steps.plus(steps))

    @property
    def progress(self) -> Array:
        """The fraction of the budget that is spent. It exceeds 1 if training continues."""
        return self.steps.as_float() / float(self.budget.steps)


def linear(start: ArrayLike, end: ArrayLike, duration: ArrayLike, progress: ArrayLike) -> Array:
    """Interpolates linearly from `start` to `end`, and then stays at `end`.

    Args:
        start: The value at a progress of 0.
        end: The final value.
        duration: The progress at which `end` is reached. It may be 0.
        progress: The current progress, such as `Clock.progress`.

    Returns:
        The current value.
    """
    fraction = jnp.where(jnp.less(progress, duration), jnp.divide(progress, duration), 1.0)
    return (1 - fraction) * start + fraction * end


def decayed(rate: ArrayLike, fraction: ArrayLike, progress: ArrayLike) -> Array:
    """Decays a rate linearly over the whole budget.

    Args:
        rate: The initial rate.
        fraction: The fraction of the rate that is lost by the end; 0 keeps it constant.
        progress: The fraction of the budget that is spent.

    Returns:
        The current rate.
    """
    return linear(1.0, 1 - fraction, 1.0, progress) * rate


def periodic(phase: Array, steps: int, period: ArrayLike) -> tuple[Array, Array]:
    """Advances a timer that fires once every `period` steps.

    The overshoot is kept, so a period that `steps` does not divide is still right on average.

    Args:
        phase: The number of steps since the timer last fired.
        steps: The number of steps to add.
        period: The number of steps between two firings.

    Returns:
        The new phase, and whether the timer fired.
    """
    phase = phase + steps
    return phase % period, phase >= period
