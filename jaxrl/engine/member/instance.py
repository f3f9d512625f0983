"""Starting, stepping and resetting the instances of an environment, under its time limit."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jaxrl.core import Env, Outcome, Transition
from jaxrl.core.fields import INT32_MAX
from jaxrl.core.noise import draw


class Instance(NamedTuple):
    """An ongoing episode: the environment's `state`, and its `length` in steps so far."""

    state: Any
    length: Array


def start_batch(env: Env, key: Array, count: int) -> Instance:
    """Returns `[count]` instances, each at the start of an episode."""
    noise = draw(env.reset_noise, key, batch=(count,))
    return jax.vmap(lambda own: _start(env, own), in_axes=-1, axis_size=count)(noise)


def step(
    env: Env, instance: Instance, action: Array, noise: Any
) -> tuple[Instance, Transition, Outcome]:
    """Steps one instance and applies the time limit. An episode that ends is left as it ended."""
    state, outcome = env.step(instance.state, action, noise)
    duration = 1 if outcome.duration is None else outcome.duration
    # An endless episode must not overflow its length.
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


def reset_if(condition: Array, env: Env, instance: Instance, noise: Any) -> Instance:
    """Starts a new episode in one instance if `condition` holds, without a branch."""
    return optax.tree.where(condition, _start(env, noise), instance)


def _start(env: Env, noise: Any) -> Instance:
    return Instance(jax.tree.map(jnp.asarray, env.reset(noise)), jnp.int32(0))
