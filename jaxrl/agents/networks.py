"""Flax networks, written for one observation. Callers add `vmap`."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import linen as nn
from jax import Array

from jaxrl.core import Discrete, Space


def encode(space: Space, observation: Array) -> Array:
    """A flat float vector: one-hot if discrete, else with each bounded element in [-1, 1]."""
    if isinstance(space, Discrete):
        return jax.nn.one_hot(observation, space.n)
    scalable = space.bounded & (space.low < space.high)
    low, high = np.where(scalable, space.low, -1.0), np.where(scalable, space.high, 1.0)
    return jnp.ravel((observation - (high + low) / 2) * (2 / (high - low)))


class QNetwork(nn.Module):
    """A multilayer perceptron from an observation to the value of each action."""

    observation_space: Space
    hidden_sizes: tuple[int, ...]
    actions: int

    @nn.compact
    def __call__(self, observation: Array) -> Array:
        features = encode(self.observation_space, observation)
        for size in self.hidden_sizes:
            features = nn.relu(nn.Dense(size)(features))
        return nn.Dense(self.actions)(features)
