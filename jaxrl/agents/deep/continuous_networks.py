"""The networks of DDPG and NAF, which give the best continuous action themselves."""

import math
from typing import Any

import jax.numpy as jnp
import numpy as np
from flax import linen as nn
from jax import Array

from jaxrl.components.layers import FeedForward, Torso
from jaxrl.core import Box


class ContinuousNetwork(nn.Module):
    """A Q-function of one observation and one unit action, which is flat and lies in [-1, 1].

    A subclass defines `unclipped_action` and `q_value`.

    Attributes:
        torso: The hidden layers.
        space: The action space.
    """

    torso: Torso
    space: Box

    def __call__(self, observation: Any) -> Array:
        """Returns the scalar value of the best action."""
        return self.q_value(observation, self.best_action(observation))

    def best_action(self, observation: Any) -> Array:
        """Returns the `[size]` unit action of the highest value."""
        return self.clip(self.unclipped_action(observation))

    def unclipped_action(self, observation: Any) -> Array:
        """Returns the `[size]` best action, before it is clipped to [-1, 1]."""
        raise NotImplementedError

    def q_value(self, observation: Any, unit: Array) -> Array:
        """Returns the scalar value of a `[size]` unit action."""
        raise NotImplementedError

    @property
    def size(self) -> int:
        """The number of elements in an action."""
        return math.prod(self.space.shape)

    @nn.nowrap
    def clip(self, unit: Array) -> Array:
        """Clips to [-1, 1]. An element whose bounds are equal is -1, as in every stored action."""
        return jnp.where(np.ravel(self.space.low < self.space.high), jnp.clip(unit, -1, 1), -1.0)

    @nn.nowrap
    def to_unit(self, action: Array) -> Array:
        """Converts an action of the environment to a unit action."""
        low, high = self.space.low, self.space.high
        return jnp.ravel((action - low) / np.where(low < high, high - low, 1) * 2 - 1)

    @nn.nowrap
    def from_unit(self, unit: Array) -> Array:
        """Converts a unit action to one of the environment, clipped to its bounds."""
        low, high = self.space.low, self.space.high
        action = low + (unit.reshape(self.space.shape) + 1) / 2 * (high - low)
        return jnp.clip(action, low, high).astype(self.space.dtype)


class ActorCritic(ContinuousNetwork):
    """An actor network for the best action, and a separate critic network for Q(s, a)."""

    def setup(self) -> None:
        """Creates both networks."""
        self.actor, self.critic = FeedForward(self.torso, self.size), FeedForward(self.torso, 1)

    def unclipped_action(self, observation: Any) -> Array:
        """Returns the actor's output."""
        return self.actor(observation)

    def q_value(self, observation: Any, unit: Array) -> Array:
        """Returns the critic's output."""
        return self.critic(observation, unit)[0]


class Quadratic(ContinuousNetwork):
    """Q(s, a) = V(s) - |L(s)^T (a - best(s))|^2 / 2, where L is lower triangular."""

    def setup(self) -> None:
        """Creates one network for V, the best action and the entries of L."""
        self.head = FeedForward(self.torso, 1 + self.size + self.size * (self.size + 1) // 2)

    def __call__(self, observation: Any) -> Array:
        """Returns V(s)."""
        return self.head(observation)[0]

    def unclipped_action(self, observation: Any) -> Array:
        """Returns the network's action outputs."""
        return self.head(observation)[1 : 1 + self.size]

    def q_value(self, observation: Any, unit: Array) -> Array:
        """Returns V(s) plus the quadratic advantage."""
        value, best, entries = jnp.split(self.head(observation), [1, 1 + self.size])
        rows, columns = np.tril_indices(self.size)
        entries = jnp.where(rows == columns, nn.softplus(entries), entries)
        products = entries * (unit - self.clip(best))[rows]
        stretched = products @ np.eye(self.size, dtype=np.float32)[columns]
        return value[0] - jnp.sum(stretched**2) / 2
