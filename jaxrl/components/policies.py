"""Policies that are greedy with respect to learned values."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import linen as nn
from flax import struct, traverse_util
from jax import Array

from jaxrl import rules
from jaxrl.backend import matmul_precision
from jaxrl.backend.indexing import gather
from jaxrl.components import normalization
from jaxrl.components.normalization import NormalizationSettings, Normalizer, Standardizer
from jaxrl.components.optimizers import TrainState
from jaxrl.components.requirements import num_actions
from jaxrl.components.tables import index_of
from jaxrl.core import ArraySpace, Dict, Discrete, Env, InputError, Policy, Space
from jaxrl.core.noise import Uniform, draw, is_key, sample
from jaxrl.core.spaces import describe_range, leaves, named_leaves, outside

ACTIONS_AT_ONCE = 16  # whose afterstates are valued together


class ValueNetwork(struct.PyTreeNode):
    """A network with its units frozen. It takes and gives values in the environment's units.

    Attributes:
        module: The Flax module.
        params: The module's variables.
        standardizer: Standardizes the module's inputs.
        reward_scale: The factor on the rewards that the module learned from.
    """

    module: nn.Module = struct.field(pytree_node=False)
    params: Any
    standardizer: Standardizer
    reward_scale: Array

    @classmethod
    def of(
        cls, settings: NormalizationSettings, state: TrainState, normalizer: Normalizer
    ) -> "ValueNetwork":
        """Returns the network of `state`, in the current units of `normalizer`."""
        scale = normalization.reward_scale(settings, normalizer)
        return cls(state.module, state.params, normalizer.standardizer, scale)

    def __call__(self, observation: Any) -> Array:
        """Returns the module's values for one observation or a batch."""
        return self.apply(lambda module, x: module(x), observation) / self.reward_scale

    @matmul_precision()
    def apply(self, function: Callable[[Any, Any], Array], observation: Any) -> Array:
        """Maps `function(bound module, its input)` over a batch. Values keep `reward_scale`."""
        module, standardize = self.module.bind(self.params), self.standardizer
        return map_observations(
            standardize.space, lambda x: function(module, standardize(x)), observation
        )


class GreedyPolicy(Policy):
    """Takes the legal action of the highest value, and breaks ties uniformly.

    A subclass defines `q_values`. Each method takes one observation or a batch.
    """

    def q_values(self, observation: Any) -> Array:
        """Returns `[..., actions]` values, in the environment's reward units."""
        raise NotImplementedError

    def probabilities(self, observation: Any, mask: Array | None = None) -> Array:
        """Returns the `[..., actions]` probabilities, given the legal actions in `mask`."""
        return _greedy(self.q_values(observation), mask)

    def __call__(
        self, observation: Any, mask: Array | None = None, key: Array | None = None
    ) -> Array:
        """Returns a greedy action for each observation. Without a key, a tie goes to the lowest."""
        return choose_action(self.probabilities(observation, mask), key)


class NetworkPolicy(GreedyPolicy):
    """Is greedy with respect to a Q-network."""

    network: ValueNetwork

    def q_values(self, observation: Any) -> Array:
        """Returns the network's `[..., actions]` values."""
        return self.network(observation)


class TablePolicy(GreedyPolicy):
    """Is greedy with respect to a table of `[states, actions]` values.

    For observations from the dictionary `space`, the table has an axis for each of its leaves.
    """

    values: Array
    space: Dict | None = None

    def q_values(self, observation: Any) -> Array:
        """Returns the table's `[..., actions]` values."""
        return look_up(self.values, self.space, observation)


class AfterstatePolicy(GreedyPolicy):
    """Looks one move ahead by the rules of `env`. A subclass defines `value`."""

    env: Env

    def value(self, afterstate: Any) -> Array:
        """Returns the scalar value of one afterstate for the side that moved, in reward units."""
        raise NotImplementedError

    def q_value(self, observation: Any, action: Array) -> Array:
        """Returns the known reward of one action, plus the value of its afterstate."""
        after = self.env.afterstate(observation, action)
        return after.reward + jnp.where(after.terminated, 0.0, self.value(after.observation))

    def q_values(self, observation: Any, mask: Array | None = None) -> Array:
        """Returns `[..., actions]` values. Those past the last legal action may be left at 0."""
        count, evaluate = num_actions(self.env), jax.vmap(self.q_value, (None, 0))
        space = self.env.observation_space
        if mask is None or count <= ACTIONS_AT_ONCE or _batch_shape(space, observation):
            return map_observations(space, lambda x: evaluate(x, jnp.arange(count)), observation)

        def fill(index: Array, q: Array) -> Array:
            first = jnp.minimum(index * ACTIONS_AT_ONCE, count - ACTIONS_AT_ONCE)
            values = evaluate(observation, first + jnp.arange(ACTIONS_AT_ONCE))
            return jax.lax.dynamic_update_slice(q, jnp.float32(values), [first])

        groups = jnp.max(jnp.where(mask, jnp.arange(count), 0)) // ACTIONS_AT_ONCE + 1
        return jax.lax.fori_loop(0, groups, fill, jnp.zeros(count, jnp.float32))

    def probabilities(self, observation: Any, mask: Array | None = None) -> Array:
        """Returns the `[..., actions]` probabilities, given the legal actions in `mask`."""
        return _greedy(self.q_values(observation, mask), mask)


def choose_action(probabilities: Array, key: Array | None) -> Array:
    """Samples from `[..., actions]` probabilities, or without a key takes the first likeliest."""
    if key is None:
        return jnp.int32(jnp.argmax(probabilities, axis=-1))
    batch = probabilities.shape[:-1]
    one_each = bool(batch) and key.shape == batch and is_key(key)
    noise = (
        _batched(lambda x: draw(Uniform(), x), len(batch))(key)
        if one_each
        else draw(Uniform(batch), key)
    )
    return _batched(sample, len(batch))(probabilities, noise)


def look_up(table: Array, space: Dict | None, observation: Any) -> Array:
    """Checks one observation or a batch, and returns its rows of a table."""
    return gather(table, index_of(check_observation(space or Discrete(len(table)), observation)))


def map_observations(space: Space, function: Callable[[Any], Any], observation: Any) -> Array:
    """Applies a function of one observation from `space` to one observation or to a batch."""
    observation = check_observation(space, observation)
    return _batched(function, len(_batch_shape(space, observation)))(observation)


def check_observation(space: Space, observation: Any) -> Any:
    """Returns one observation or a batch as arrays, or raises `InputError` if it is neither.

    Of a traced observation only the shapes are checked.
    """
    wanted, given = named_leaves(space, "observation"), named_leaves(observation, "observation")
    if wanted.keys() != given.keys():
        missing = ", ".join(name for name in wanted if name not in given)
        extra = ", ".join(name for name in given if name not in wanted)
        parts = f"needs {missing}" * bool(missing), f"cannot take {extra}" * bool(extra)
        raise InputError(f"The policy {', and '.join(filter(None, parts))}.")
    arrays = {name: _checked(name, wanted[name], given[name]) for name in wanted}
    if len(batches := {_batch_shape(wanted[name], x) for name, x in arrays.items()}) > 1:
        raise InputError(f"The entries of the observation have the batch shapes {sorted(batches)}.")
    return traverse_util.unflatten_dict(arrays, sep=".")["observation"]


def _checked(name: str, space: ArraySpace, value: Any) -> Array:
    subject = "An observation" if name == "observation" else name
    plain = not isinstance(value, Array | np.ndarray) and space.dtype.kind == "f"
    array = jnp.asarray(value, float if plain else None)  # A Python int may not fit an int32.
    if array.shape[max(0, array.ndim - len(space.shape)) :] != space.shape:
        raise InputError(f"{subject} has the shape {space.shape}, and this has {array.shape}.")
    if not any(isinstance(x, jax.core.Tracer) for x in jax.tree.leaves(value)):
        values = np.asarray(value)
        if not np.isfinite(values).all():
            raise InputError(f"{subject} should be finite, and this is {values}.")
        if isinstance(space, Discrete) and (
            values.dtype.kind not in "iu" or outside(space, values.ravel()).any()
        ):
            raise InputError(f"{subject} is a whole number {describe_range(space)}, not {values}.")
    return array


def _batch_shape(space: Space, observation: Any) -> tuple[int, ...]:
    shape = np.shape(next(iter(named_leaves(observation).values())))
    return shape[: len(shape) - len(leaves(space)[0].shape)]


def _greedy(q: Array, mask: Array | None) -> Array:
    if mask is not None:
        if is_key(mask) or jnp.asarray(mask).shape[-1:] != q.shape[-1:]:
            raise InputError(f"A mask has a flag for each of {q.shape[-1]} actions, not {mask}.")
        mask = jnp.broadcast_to(jnp.asarray(mask, bool), q.shape)
    return _batched(rules.greedy, q.ndim - 1)(q, mask)


def _batched(function: Callable[..., Any], axes: int) -> Callable[..., Array]:
    return functools.reduce(lambda inner, _: jax.vmap(inner), range(axes), function)
