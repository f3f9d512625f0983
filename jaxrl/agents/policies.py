"""Policies that are greedy with respect to action values."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import linen as nn
from flax import struct
from jax import Array

from jaxrl import rules
from jaxrl.backend import matmul_precision
from jaxrl.backend.indexing import gather
from jaxrl.core import Discrete, Env, InputError, Policy, Space
from jaxrl.core.noise import Uniform, draw, sample
from jaxrl.core.spaces import described, outside


class GreedyPolicy(Policy):
    """Takes the legal action of the highest value, and breaks ties uniformly."""

    def q_values(self, observation: Array) -> Array:
        """`[..., actions]` for an observation or a batch, in the environment's reward units."""
        raise NotImplementedError

    def probabilities(self, observation: Array, mask: Array | None = None) -> Array:
        return greedy(self.q_values(observation), mask)

    def __call__(self, observation: Array, mask: Array | None, key: Array) -> Array:
        chances = self.probabilities(observation, mask)
        batch = chances.shape[:-1]
        return _mapped(sample, len(batch))(chances, draw(Uniform(batch), key))


class NetworkPolicy(GreedyPolicy):
    """Values from a network that was trained on scaled rewards."""

    network: nn.Module = struct.field(pytree_node=False)
    params: Any
    reward_scale: Array

    @matmul_precision()
    def q_values(self, observation: Array) -> Array:
        network: Any = self.network
        return for_each(network.space, network.bind(self.params), observation) / self.reward_scale


class TablePolicy(GreedyPolicy):
    """Values from a table."""

    values: Array  # [states, actions]

    def q_values(self, observation: Array) -> Array:
        return gather(self.values, checked(Discrete(len(self.values)), observation))


def greedy(q: Array, mask: Array | None) -> Array:
    """`rules.greedy` for `[..., actions]`."""
    mask = None if mask is None else jnp.broadcast_to(jnp.asarray(mask, bool), q.shape)
    return _mapped(rules.greedy, q.ndim - 1)(q, mask)


def for_each(space: Space, function: Callable[[Array], Any], observation: Any) -> Array:
    """A function of one observation, applied to one or to a batch."""
    observation = checked(space, observation)
    return _mapped(function, observation.ndim - len(space.shape))(observation)


def checked(space: Space, observation: Any) -> Array:
    """Refuses what is not an observation or a batch. Of a traced one only the shape is known."""
    array = jnp.asarray(observation)
    if array.shape[max(0, array.ndim - len(space.shape)) :] != space.shape:
        raise InputError(f"An observation has the shape {space.shape}, and this has {array.shape}.")
    if isinstance(space, Discrete) and not isinstance(observation, jax.core.Tracer):
        values = np.asarray(observation)
        if values.dtype.kind not in "iu" or outside(space, values.ravel()).any():
            raise InputError(f"An observation is a whole number {described(space)}, not {values}.")
    return array


def _mapped(function: Callable[..., Any], axes: int) -> Callable[..., Array]:
    return functools.reduce(lambda inner, _: jax.vmap(inner), range(axes), function)


def count_actions(env: Env) -> int:
    """The number of actions, for agents that keep a value for each."""
    if not isinstance(env.action_space, Discrete):
        raise InputError(f"it needs discrete actions, and these are {env.action_space}.")
    return env.action_space.n
