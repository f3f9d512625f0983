"""Policies that are greedy with respect to learned values."""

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
from jaxrl.components.optimizers import TrainState
from jaxrl.components.requirements import num_actions
from jaxrl.core import Discrete, Env, InputError, Policy, Space
from jaxrl.core.noise import Uniform, draw, sample
from jaxrl.core.spaces import describe_range, outside

ACTIONS_AT_ONCE = 16  # whose afterstates are valued together


class ValueNetwork(struct.PyTreeNode):
    """A network that learned from scaled rewards, and gives values in the environment's units."""

    module: nn.Module = struct.field(pytree_node=False)
    space: Space = struct.field(pytree_node=False)
    params: Any
    reward_scale: Array

    @classmethod
    def of(cls, state: TrainState, reward_scale: float) -> "ValueNetwork":
        """Returns the network of `state`, which was trained on rewards times `reward_scale`."""
        return cls(state.module, state.space, state.params, jnp.float32(reward_scale))

    def __call__(self, observation: Array) -> Array:
        """Returns the module's values for one observation or a batch."""
        return self.apply(lambda module, x: module(x), observation) / self.reward_scale

    @matmul_precision()
    def apply(self, function: Callable[[Any, Array], Array], observation: Array) -> Array:
        """Maps `function(bound module, observation)` over a batch. Values keep `reward_scale`."""
        bound = functools.partial(function, self.module.bind(self.params))
        return map_observations(self.space, bound, observation)


class GreedyPolicy(Policy):
    """Takes the legal action of the highest value, and breaks ties uniformly.

    A subclass defines `q_values`. Each method takes one observation or a batch.
    """

    def q_values(self, observation: Array) -> Array:
        """Returns `[..., actions]` values, in the environment's reward units."""
        raise NotImplementedError

    def probabilities(self, observation: Array, mask: Array | None = None) -> Array:
        """Returns the `[..., actions]` probabilities, given the legal actions in `mask`."""
        return _greedy(self.q_values(observation), mask)

    def __call__(self, observation: Array, mask: Array | None, key: Array) -> Array:
        """Returns a greedy action for each observation."""
        probabilities = self.probabilities(observation, mask)
        batch = probabilities.shape[:-1]
        return _batched(sample, len(batch))(probabilities, draw(Uniform(batch), key))


class NetworkPolicy(GreedyPolicy):
    """Is greedy with respect to a Q-network."""

    network: ValueNetwork

    def q_values(self, observation: Array) -> Array:
        """Returns the network's `[..., actions]` values."""
        return self.network(observation)


class TablePolicy(GreedyPolicy):
    """Is greedy with respect to a table of `[states, actions]` values."""

    values: Array

    def q_values(self, observation: Array) -> Array:
        """Returns the table's `[..., actions]` values."""
        return gather(self.values, check_observation(Discrete(len(self.values)), observation))


class AfterstatePolicy(GreedyPolicy):
    """Looks one move ahead by the rules of `env`. A subclass defines `value`."""

    env: Env

    def value(self, afterstate: Array) -> Array:
        """Returns the scalar value of one afterstate for the side that moved, in reward units."""
        raise NotImplementedError

    def q_value(self, observation: Array, action: Array) -> Array:
        """Returns the known reward of one action, plus the value of its afterstate."""
        after = self.env.afterstate(observation, action)
        return after.reward + jnp.where(after.terminated, 0.0, self.value(after.observation))

    def q_values(self, observation: Array, mask: Array | None = None) -> Array:
        """Returns `[..., actions]` values. Those past the last legal action may be left at 0."""
        count, evaluate = num_actions(self.env), jax.vmap(self.q_value, (None, 0))
        space = self.env.observation_space
        if mask is None or count <= ACTIONS_AT_ONCE or np.ndim(observation) != len(space.shape):
            return map_observations(space, lambda x: evaluate(x, jnp.arange(count)), observation)

        def fill(index: Array, q: Array) -> Array:
            first = jnp.minimum(index * ACTIONS_AT_ONCE, count - ACTIONS_AT_ONCE)
            values = evaluate(observation, first + jnp.arange(ACTIONS_AT_ONCE))
            return jax.lax.dynamic_update_slice(q, jnp.float32(values), [first])

        groups = jnp.max(jnp.where(mask, jnp.arange(count), 0)) // ACTIONS_AT_ONCE + 1
        return jax.lax.fori_loop(0, groups, fill, jnp.zeros(count, jnp.float32))

    def probabilities(self, observation: Array, mask: Array | None = None) -> Array:
        """Returns the `[..., actions]` probabilities, given the legal actions in `mask`."""
        return _greedy(self.q_values(observation, mask), mask)


def map_observations(space: Space, function: Callable[[Array], Any], observation: Any) -> Array:
    """Applies a function of one observation from `space` to one observation or to a batch."""
    observation = check_observation(space, observation)
    return _batched(function, observation.ndim - len(space.shape))(observation)


def check_observation(space: Space, observation: Any) -> Array:
    """Returns one observation or a batch as an array, or raises `InputError` if it is neither.

    Of a traced observation only the shape is checked.
    """
    array = jnp.asarray(observation)
    if array.shape[max(0, array.ndim - len(space.shape)) :] != space.shape:
        raise InputError(f"An observation has the shape {space.shape}, and this has {array.shape}.")
    if isinstance(space, Discrete) and not isinstance(observation, jax.core.Tracer):
        values = np.asarray(observation)
        if values.dtype.kind not in "iu" or outside(space, values.ravel()).any():
            raise InputError(
                f"An observation is a whole number {describe_range(space)}, not {values}."
            )
    return array


def _greedy(q: Array, mask: Array | None) -> Array:
    mask = None if mask is None else jnp.broadcast_to(jnp.asarray(mask, bool), q.shape)
    return _batched(rules.greedy, q.ndim - 1)(q, mask)


def _batched(function: Callable[..., Any], axes: int) -> Callable[..., Array]:
    return functools.reduce(lambda inner, _: jax.vmap(inner), range(axes), function)
