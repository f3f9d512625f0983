"""Finding the usual mistakes in an environment by tracing it, before they surface in the loop."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl.core import Env, InputError, Outcome, noise


def check_shapes(env: Env) -> None:
    """Raises `InputError` if what the methods return does not fit the contract."""
    try:
        jax.eval_shape(_play, env, jax.eval_shape(jax.random.key, 0))
    except _MistakeError as error:
        raise InputError(f"{type(env).__name__}.{error}") from None


class _MistakeError(Exception):
    pass


def _play(env: Env, key: Array) -> None:
    env = env.draw(key)
    state = env.reset(noise.draw(env.reset_noise, key))
    action = jnp.zeros(env.action_space.shape, env.action_space.dtype)
    result = env.step(jax.tree.map(jnp.asarray, state), action, noise.draw(env.step_noise, key))
    if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], Outcome)):
        raise _MistakeError("step should return `state, jaxrl.Outcome(reward, terminated)`.")
    following, outcome = result
    if _described(following) != _described(state):
        raise _MistakeError(
            f"step returns the state {_described(following)} and reset {_described(state)}. "
            "They should be alike."
        )
    scalars = outcome._asdict()
    metrics, _ = scalars.pop("metrics") or {}, scalars.pop("rewards")
    for name, value in [*scalars.items(), *metrics.items()]:
        if value is not None and jnp.shape(value):
            raise _MistakeError(
                f"step gives {name} the shape {jnp.shape(value)}. Make it a scalar."
            )
    if env.step_limit is None and not (outcome.terminated is False and outcome.truncated is False):
        raise _MistakeError("time_limit is None, which is for bandits. Give episodes a limit.")
    space = env.observation_space
    seen, declared = (
        _described(x) for x in (env.observe(state), jnp.zeros(space.shape, space.dtype))
    )
    if seen != declared:
        raise _MistakeError(f"observe returns {seen}, and observation_space says {declared}.")


def _described(tree: Any) -> str:
    """Its structure, with the kind and shape of each leaf. Widths may differ, as in 64-bit mode."""

    def describe(leaf: Any) -> str:
        return f"{str(jnp.result_type(leaf)).rstrip('0123456789')}{list(jnp.shape(leaf))}"

    return str(jax.tree.map(describe, tree)).replace("'", "")
