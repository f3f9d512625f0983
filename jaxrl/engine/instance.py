"""One instance of an environment, with what every environment needs: a time limit and resets."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl.core import Env, Outcome, Transition
from jaxrl.core.fields import INT32_MAX


class Instance(NamedTuple):
    """An episode under way."""

    state: Any
    length: Array  # its steps so far


def start(env: Env, noise: Any) -> Instance:
    """A new episode."""
    return Instance(jax.tree.map(jnp.asarray, env.reset(noise)), jnp.int32(0))


def step(
    env: Env, instance: Instance, action: Array, noise: Any
) -> tuple[Instance, Transition, Outcome]:
    """Takes one step and applies the time limit. An episode that ends is left as it ended."""
    state, outcome = env.step(instance.state, action, noise)
    duration = 1 if outcome.duration is None else outcome.duration
    # An endless episode must not wrap round.
    length = jnp.minimum(instance.length, INT32_MAX - duration) + duration
    terminated, truncated = jnp.bool(outcome.terminated), jnp.bool(outcome.truncated)
    if env.step_limit is not None:
        truncated |= length >= env.step_limit
    transition = Transition(
        observation=env.observe(instance.state),
        mask=env.mask(instance.state),
        action=action,
        reward=jnp.float32(outcome.reward),
        next_observation=env.observe(state),
        next_mask=env.mask(state),
        terminated=terminated,
        truncated=truncated & ~terminated,
        passed=jnp.bool(outcome.passed) if env.takes_turns else None,
    )
    return Instance(state, length), transition, outcome


def select(condition: Array, if_true: Any, if_false: Any) -> Any:
    """One of two pytrees, without a branch."""
    return jax.tree.map(lambda a, b: jnp.where(condition, a, b), if_true, if_false)
