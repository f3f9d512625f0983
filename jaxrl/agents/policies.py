"""Policies that are greedy with respect to action values."""

from typing import Any

from flax import linen as nn
from flax import struct
from jax import Array

from jaxrl import rules
from jaxrl.core import Discrete, Env, InputError, Policy
from jaxrl.core.backend import multiplying_in
from jaxrl.core.indexing import row
from jaxrl.core.noise import Uniform, draw, sample


class GreedyPolicy(Policy):
    """Takes the legal action of the highest value, and breaks ties uniformly."""

    def q_values(self, observation: Array) -> Array:
        """`[actions]`, in the environment's reward units."""
        raise NotImplementedError

    def probabilities(self, observation: Array, mask: Array | None = None) -> Array:
        return rules.greedy(self.q_values(observation), mask)

    def __call__(self, observation: Array, mask: Array | None, key: Array) -> Array:
        return sample(self.probabilities(observation, mask), draw(Uniform(), key))


class NetworkPolicy(GreedyPolicy):
    """Values from a network that was trained on scaled rewards."""

    network: nn.Module = struct.field(pytree_node=False)
    params: Any
    reward_scale: Array

    @multiplying_in()
    def q_values(self, observation: Array) -> Array:
        values: Any = self.network.apply(self.params, observation)
        return values / self.reward_scale


class TablePolicy(GreedyPolicy):
    """Values from a table."""

    values: Array  # [states, actions]

    def q_values(self, observation: Array) -> Array:
        return row(self.values, observation)


def count_actions(env: Env) -> int:
    """The number of actions, for agents that keep a value for each."""
    if not isinstance(env.action_space, Discrete):
        raise InputError(f"it needs discrete actions, and these are {env.action_space}.")
    return env.action_space.n
