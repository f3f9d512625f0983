"""Checking an environment by taking random actions in it."""

from typing import Any

import jax
import numpy as np

from jaxrl import engine
from jaxrl.core import Discrete, Env, InputError, Space, Transition
from jaxrl.core.model import check_model
from jaxrl.core.spaces import describe_range, map_leaves, named_leaves, outside
from jaxrl.planning import has_model, model_of

NUM_ENVS = 8


def check_env(env: Env, steps: int = 4000) -> None:
    """Checks that an environment keeps the contract of `Env`.

    The check traces each method, and then takes random actions, twice with the same key. It
    verifies shapes and dtypes, that observations lie in their space, that rewards are finite, that
    some action is always legal, that the results repeat, and that the steps agree with the
    environment's afterstates and model.

    Args:
        env: The environment to check.
        steps: The number of random steps to take.

    Raises:
        InputError: For the first violation, with a message that says what is wrong.
    """
    if not isinstance(env, Env):
        raise InputError(f"check_env takes an instance of a jaxrl.Env, not {env!r}.")
    engine.check_shapes(env)
    name = type(env).__name__
    data, again = (engine.collect(env, steps=steps, num_envs=NUM_ENVS) for _ in range(2))
    observations = dict.fromkeys(("observation", "next_observation"), env.observation_space)
    for key, space in named_leaves(observations).items():
        if (wrong := outside(space, data[key])).any():
            entry = f" for {key.partition('.')[2]!r}" * ("." in key)
            raise InputError(
                f"{name}.observe gave {data[key][wrong][0]}{entry}, which is outside "
                f"observation_space, {describe_range(space)}. "
                "The last observation of an episode counts too."
            )
    if (wrong := ~np.isfinite(data["reward"])).any():
        raise InputError(f"{name}.step paid {data['reward'][wrong][0]} {_after(data, wrong)}.")
    if "mask" in data:
        stuck = ~data["mask"].any(axis=1) | ~(data["next_mask"].any(axis=1) | data["terminated"])
        if stuck.any():
            raise InputError(
                f"{name}.mask left no action legal {_after(data, stuck)}. "
                "Such a step must terminate."
            )
    if not all(np.array_equal(data[key], again[key]) for key in data):
        raise InputError(
            f"{name} gave other results for the same noise. Draw from `noise` alone: "
            "numpy.random, random and counters in Python run only once, while compiling."
        )
    if env.afterstate_space is not None and not env.is_drawn:
        _check_afterstates(env, env.afterstate_space, data)
    if has_model(env) and not env.is_drawn and isinstance(env.observation_space, Discrete):
        _check_steps_against_model(env, data)


def _after(data: dict[str, Any], wrong: Any) -> str:
    step = Transition.of_columns({name: x[wrong][0].tolist() for name, x in data.items()})
    return f"after action {step.action} at observation {step.observation}"


def _check_afterstates(env: Env, space: Space, data: dict[str, Any]) -> None:
    name = type(env).__name__
    steps = Transition.of_columns(data)
    after = jax.device_get(jax.jit(jax.vmap(env.afterstate))(steps.observation, steps.action))
    if (wrong := np.any(jax.tree.leaves(map_leaves(outside, space, after.observation)), 0)).any():
        raise InputError(f"{name}.afterstate is outside afterstate_space {_after(data, wrong)}.")
    same = data["terminated"] & np.isclose(data["reward"], after.reward)
    if (wrong := np.bool_(after.terminated) & ~same).any():
        raise InputError(
            f"{name}.afterstate says that the episode ends {_after(data, wrong)}, "
            "and step does not end it with that reward."
        )


def _check_steps_against_model(env: Env, data: dict[str, Any]) -> None:
    model, name = model_of(env), type(env).__name__
    check_model(model)
    if not np.array_equal(model.observation, np.arange(model.states)):
        return  # the observation does not identify the state
    pairs = data["observation"], data["action"]
    possible = model.probability[pairs] > 0
    possible &= model.terminal[pairs] == data["terminated"][:, None]
    possible &= model.next_state[pairs] == data["next_observation"][:, None]
    if (wrong := ~possible.any(axis=1)).any():
        raise InputError(
            f"{name}.step led to {data['next_observation'][wrong][0]} {_after(data, wrong)}, "
            "which its model rules out."
        )
