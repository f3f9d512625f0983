"""Detecting, during training, an observation that is not finite or lies outside its space."""

import functools
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from jaxrl.backend import unrolled
from jaxrl.core import ArraySpace, Discrete, Env, InputError, Transition
from jaxrl.core.spaces import leaves, named_leaves

ROUNDING = 1e-5  # A float may pass a bound by this fraction of that bound or of the range.
NONE = -1


class InvalidObservation(NamedTuple):
    """The latest invalid element of an instance's observations.

    Attributes:
        element: Its flat index, counting through all leaves, or `NONE` if all have been valid.
        value: Its value.
    """

    element: Any
    value: Any

    @classmethod
    def none(cls, env: Env, num_envs: int) -> "InvalidObservation":
        """Returns the `[num_envs]` records of instances that have seen nothing invalid."""
        dtype = jnp.result_type(*map(_dtype, leaves(env.observation_space)))
        return cls(jnp.full(num_envs, NONE, jnp.int32), jnp.zeros(num_envs, dtype))

    @property
    def found(self) -> Any:
        """Whether there has been an invalid observation."""
        return self.element != NONE

    def update(self, env: Env, step: Transition, first: Array) -> "InvalidObservation":
        """Checks one instance's step, which may be the `first` of its episode.

        The last observation of a terminated episode is never used. One that follows an action
        that is not finite is the agent's fault, and that member counts as diverged.
        """
        used = ~step.terminated & jnp.isfinite(step.action).all()
        return self._check(env, step.observation, first)._check(env, step.next_observation, used)

    def _check(self, env: Env, observation: Any, counts: Array) -> "InvalidObservation":
        latest, first = self, 0
        pairs = zip(leaves(env.observation_space), jax.tree.leaves(observation), strict=True)
        for space, leaf in pairs:
            values = jnp.ravel(jnp.asarray(leaf, _dtype(space)))
            for element, value, wrong in _candidates(values, *_limits(space, env.keeps_bounds)):
                found = InvalidObservation(
                    jnp.int32(first + element), value.astype(self.value.dtype)
                )
                latest = optax.tree.where(counts & wrong, found, latest)
            first += len(values)
        return latest

    def is_fatal(self, diverged: Any, rewards: Any) -> Any:
        """Returns whether training must stop, and not merely count this member as diverged.

        A diverged agent may take illegal actions, and a simulation that blows up takes its rewards
        along. But an observation that is not finite is itself a cause of divergence.
        """
        return self.found & (~diverged | (~jnp.isfinite(self.value) & jnp.isfinite(rewards)))

    def describe(self, env: Env) -> str:
        """Returns a sentence that says what is wrong with the observation."""
        spaces = named_leaves(env.observation_space)
        places = [(name, x) for name in spaces for x in range(math.prod(spaces[name].shape))]
        name, element = places[self.element]
        space, declared = spaces[name], f"its entry {name!r}" if name else "observation_space"
        if isinstance(space, Discrete):
            problem = f"{self.value:.0f}, and {declared} is {space}: from 0 to {space.n - 1}"
        else:
            index = tuple(map(int, np.unravel_index(element, space.shape)))
            problem = f"{self.value:g}" + f" in element {list(index)}" * bool(index)
            if np.isfinite(self.value):
                low, high = space.low[index], space.high[index]
                problem += f", where {declared} goes from {low:g} to {high:g}"
            elif name:
                problem += f" for {declared}"
        return f"{type(env).__name__}.observe gave the observation {problem}."

    def error(self, env: Env) -> InputError:
        """Returns the error that stops training."""
        return InputError(f"Training stopped: {self.describe(env)} Correct `observe` or the space.")


def _candidates(values: Array, low: Any, high: Any) -> list[tuple[Any, Array, Array]]:
    """Returns the index and the value of some elements, and whether each is invalid."""
    low, high = np.ravel(low), np.ravel(high)
    if len(values) <= unrolled.MAX_LENGTH:  # Unrolled checks fuse with the step.
        return [(i, x, _outside(x, low[i], high[i])) for i, x in enumerate(values)]
    wrong = jnp.where(_outside(values, low, high), np.arange(len(values)), NONE).max()
    return [(wrong, values[wrong], wrong != NONE)]


def _outside(values: Array, low: Any, high: Any) -> Array:
    return ~((values >= low) & (values <= high))


def _dtype(space: ArraySpace) -> Any:
    return jax.dtypes.canonicalize_dtype(space.dtype)


def _limits(space: ArraySpace, keeps_bounds: bool) -> tuple[Any, Any]:
    if isinstance(space, Discrete):
        return np.int32(0), np.int32(space.n - 1)
    dtype = _dtype(space)
    if space.dtype.kind != "f":
        return space.low.astype(dtype), space.high.astype(dtype)
    largest = float(min(np.finfo(dtype).max, np.finfo(np.float32).max))
    finite = functools.partial(np.clip, min=-largest, max=largest)
    low, high = finite(space.low.astype(float)), finite(space.high.astype(float))
    width = np.where(space.bounded, high - low, 1) if keeps_bounds else np.inf
    below, above = (ROUNDING * np.maximum(np.abs(x), width) for x in (low, high))
    return finite(low - below).astype(dtype), finite(high + above).astype(dtype)
