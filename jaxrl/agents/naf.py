"""Q-learning with normalised advantage functions (Gu et al., 2016)."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from flax import linen as nn
from jax import Array

from jaxrl.agents.continuous import Continuous, ContinuousNetwork
from jaxrl.agents.networks import Head
from jaxrl.core import Env


class Quadratic(ContinuousNetwork):
    """Q(s, a) = V(s) - |L(s)^T (a - best(s))|^2 / 2, where L is lower triangular."""

    def setup(self) -> None:
        self.head = Head(self.torso, 1 + self.size + self.size * (self.size + 1) // 2)

    def __call__(self, observation: Array) -> Array:
        return self.head(observation)[0]

    def aim(self, observation: Array) -> Array:
        return self.head(observation)[1 : 1 + self.size]

    def q_value(self, observation: Array, unit: Array) -> Array:
        value, aim, entries = jnp.split(self.head(observation), [1, 1 + self.size])
        rows, columns = np.tril_indices(self.size)
        entries = jnp.where(rows == columns, nn.softplus(entries), entries)
        products = entries * (unit - self.confined(aim))[rows]
        stretched = products @ np.eye(self.size, dtype=np.float32)[columns]
        return value[0] - jnp.sum(stretched**2) / 2


class NAF(Continuous):
    """Q-learning for continuous actions, with values that are quadratic in the action."""

    def build(self, env: Env) -> nn.Module:
        space: Any = env.action_space
        return Quadratic(self.torso(env), space)
