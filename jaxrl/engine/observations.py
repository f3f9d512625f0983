"""Detecting, during training, an observation that is not finite or lies outside its space."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from jaxrl.backend import unrolled
from jaxrl.core import Discrete, Env, InputError, Transition

ROUNDING = 1e-5  # A float may pass a bound by this fraction of that bound or of the range.
NONE = -1


class InvalidObservation(NamedTuple):
    """The latest invalid element of an instance's observations.

    Attributes:
        element: Its flat index in the observation, or `NONE` if all have been valid.
        value: Its value.
    """

    element: Any
    value: Any

    @classmethod
    def none(cls, env: Env, num_envs: int) -> "InvalidObservation":
        """Returns the `[num_envs]` records of instances that have seen nothing invalid."""
        return cls(jnp.full(num_envs, NONE, jnp.int32), jnp.zeros(num_envs, _dtype(env)))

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

    def _check(self, env: Env, observation: Array, counts: Array) -> "InvalidObservation":
        values = jnp.ravel(jnp.asarray(observation, self.value.dtype))
        low, high = (np.ravel(x) for x in _limits(env))
        checks: list[Any]
        if len(values) <= unrolled.MAX_LENGTH:  # Unrolled checks fuse with the step.
            checks = [(i, x, _outside(x, low[i], high[i])) for i, x in enumerate(values)]
        else:
            wrong = jnp.where(_outside(values, low, high), np.arange(len(values)), NONE).max()
            checks = [(wrong, values[wrong], wrong != NONE)]
        latest = self
        for element, value, wrong in checks:
            found = InvalidObservation(jnp.int32(element), value)
            latest = optax.tree.where(counts & wrong, found, latest)
        return latest

    def is_fatal(self, diverged: Any, rewards: Any) -> Any:
        """Returns whether training must stop, and not merely count this member as diverged.

        A diverged agent may take illegal actions, and a simulation that blows up takes its rewards
        along. But an observation that is not finite is itself a cause of divergence.
        """
        return self.found & (~diverged | (~jnp.isfinite(self.value) & jnp.isfinite(rewards)))

    def describe(self, env: Env) -> str:
        """Returns a sentence that says what is wrong with the observation."""
        space, name = env.observation_space, type(env).__name__
        if isinstance(space, Discrete):
            problem = f"{self.value}, and observation_space is {space}: from 0 to {space.n - 1}"
        else:
            index = tuple(map(int, np.unravel_index(self.element, space.shape)))
            problem = f"{self.value:g}" + f" in element {list(index)}" * bool(index)
            if np.isfinite(self.value):
                low, high = space.low[index], space.high[index]
                problem += f", where observation_space goes from {low:g} to {high:g}"
        return f"{name}.observe gave the observation {problem}."

    def error(self, env: Env) -> InputError:
        """Returns the error that stops training."""
        return InputError(f"Training stopped: {self.describe(env)} Correct `observe` or the space.")


def _outside(values: Array, low: Any, high: Any) -> Array:
    return ~((values >= low) & (values <= high))


def _dtype(env: Env) -> Any:
    return jax.dtypes.canonicalize_dtype(env.observation_space.dtype)


def _limits(env: Env) -> tuple[Any, Any]:
    space = env.observation_space
    if isinstance(space, Discrete):
        return np.int32(0), np.int32(space.n - 1)
    dtype = _dtype(env)
    if space.dtype.kind != "f":
        return space.low.astype(dtype), space.high.astype(dtype)
    largest = float(min(np.finfo(dtype).max, np.finfo(np.float32).max))
    finite = functools.partial(np.clip, min=-largest, max=largest)
    low, high = finite(space.low.astype(float)), finite(space.high.astype(float))
    width = np.where(space.bounded, high - low, 1) if env.keeps_bounds else np.inf
    below, above = (ROUNDING * np.maximum(np.abs(x), width) for x in (low, high))
    return finite(low - below).astype(dtype), finite(high + above).astype(dtype)
