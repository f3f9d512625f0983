"""Finding the usual mistakes in an environment or an agent by tracing it, before the loop does."""

import contextlib
import dataclasses
import functools
import sysconfig
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl.core import (
    Afterstate,
    Agent,
    Box,
    Budget,
    Discrete,
    Env,
    InputError,
    Outcome,
    Policy,
    Transition,
    noise,
)

_LIBRARIES = sysconfig.get_path("purelib"), str(Path(__file__).parent.parent)
_ADVICE = {
    jax.errors.TracerBoolConversionError: (
        "uses `if`, `while`, `and`, `or`, `not`, `min` or `max` on a value that is known only when "
        "the compiled program runs. Use jnp.where, &, |, ~, jnp.minimum or jax.lax.while_loop"
    ),
    jax.errors.TracerArrayConversionError: (
        "hands a traced value to NumPy. Use jax.numpy, and jnp.asarray(table)[index] for a look-up"
    ),
    jax.errors.TracerIntegerConversionError: (
        "indexes a Python list, or counts a loop, by a traced value. Use jnp.asarray(list)[index] "
        "or jax.lax.fori_loop"
    ),
    jax.errors.NonConcreteBooleanIndexError: (
        "selects by a traced mask, which would change a shape. Use jnp.where"
    ),
    jax.errors.ConcretizationTypeError: (
        "needs a Python number from a traced value, as int(), float() and math do. Use jax.numpy"
    ),
}


def check_shapes(env: Env) -> None:
    """Raises `InputError` if what the methods do or return does not fit the contract."""
    key = jax.eval_shape(jax.random.key, 0)
    jax.eval_shape(_play, env, key)
    if (scored := env.for_evaluation()) is not env:
        jax.eval_shape(_play, scored, key)
    if scored.takes_turns:
        raise InputError(f"{type(env).__name__}.for_evaluation should give a form with one side.")


def check_agent_shapes(env: Env, agent: Agent, budget: Budget) -> None:
    """The same for an agent, in an environment that has passed."""
    key = jax.eval_shape(jax.random.key, 0)
    jax.eval_shape(functools.partial(_learn, budget=budget), env, agent, key)


def _play(env: Env, key: Array) -> None:
    for name in ("observation_space", "action_space"):
        with _calling(env, name):
            if not isinstance(space := getattr(env, name), Discrete | Box):
                raise _MistakeError(f"is {space!r}. It should be a jaxrl.Discrete or a jaxrl.Box.")
    with _calling(env, "draw"):
        env = env.draw(key)
    with _calling(env, "reset"):
        state = jax.tree.map(jnp.asarray, env.reset(noise.draw(env.reset_noise, key)))
    with _calling(env, "step"):
        result = env.step(state, _blank(env.action_space), noise.draw(env.step_noise, key))
        if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], Outcome)):
            raise _MistakeError("should return `state, jaxrl.Outcome(reward, terminated)`.")
        following, outcome = result
        _expect(following, state, "returns the state {} and reset {}. They should be alike.")
        required = dict(zip(Outcome._fields, outcome[:3], strict=False))
        _expect_scalars(required)
        if jnp.issubdtype(jnp.result_type(outcome.terminated, outcome.truncated), jnp.floating):
            raise _MistakeError("gives a float for a flag. It is `Outcome(reward, terminated)`.")
        _expect_scalars(outcome.metrics or {})
        if env.takes_turns == (outcome.passed is None):
            raise _MistakeError("should give `Outcome.passed` if, and only if, it `takes_turns`.")
    with _calling(env, "time_limit"):
        if env.step_limit is None and not (outcome.terminated is outcome.truncated is False):
            raise _MistakeError("is None, which is for bandits. Give episodes a limit.")
    with _calling(env, "observe"):
        declared = _blank(env.observation_space)
        _expect(env.observe(state), declared, "returns {}, and observation_space says {}.")
    with _calling(env, "mask"):
        if (mask := env.mask(state)) is not None:
            legal = jnp.ones(getattr(env.action_space, "n", 0), bool)
            _expect(mask, legal, "returns {}. It should be {}, for discrete actions.")
    with _calling(env, "afterstate"):
        if env.afterstate_space is not None:
            after = env.afterstate(declared, _blank(env.action_space))
            if not isinstance(after, Afterstate):
                raise _MistakeError("should return a `jaxrl.Afterstate`.")
            wanted = _blank(env.afterstate_space)
            _expect(after.observation, wanted, "returns {}, and afterstate_space says {}.")


def _learn(env: Env, agent: Agent, key: Array, budget: Budget) -> None:
    env = env.draw(key)
    step, action_like = Transition.blank(env), _blank(env.action_space)
    with _calling(agent, "init"):
        state = jax.tree.map(jnp.asarray, agent.init(key, env, budget))
    with _calling(agent, "initial_memory"):
        memory = jax.tree.map(jnp.asarray, agent.initial_memory(state))
    with _calling(agent, "act"):
        draws = noise.draw(agent.act_noise(env), key)
        acted = _parts(
            agent.act(state, memory, step.observation, step.mask, draws), "memory, action"
        )
        _expect(acted[0], memory, "returns the memory {} and initial_memory {}. Make them alike.")
        _expect(acted[1], action_like, "returns the action {}, and action_space says {}.")
    with _calling(agent, "learn"):
        memory = jax.tree.map(lambda x: jnp.broadcast_to(x, (budget.num_envs, *x.shape)), memory)
        steps = Transition.blank(env, (agent.rollout_length, budget.num_envs))
        draws = noise.draw(agent.learn_noise(env, budget.num_envs), key)
        learned = _parts(agent.learn(state, memory, steps, draws), "state, memory, metrics")
        _expect(learned[0], state, "returns the state {} and init {}. They should be alike.")
        _expect(learned[1], memory, "returns the memory {} and was given {}. Make them alike.")
        _expect_scalars(learned[2])
    with _calling(agent, "policy"):
        if not isinstance(policy := agent.policy(state), Policy):
            raise _MistakeError(f"returns a {type(policy).__name__}. It should be a jaxrl.Policy.")
    with _calling(policy, "__call__"):
        action = policy(step.observation, step.mask, key)
        _expect(action, action_like, "returns the action {}, and action_space says {}.")
    if isinstance(env.action_space, Discrete):
        for name, rest in {"probabilities": [step.mask], "q_values": []}.items():
            with _calling(policy, name):
                if hasattr(policy, name):
                    values = getattr(policy, name)(step.observation, *rest)
                    _expect(values, jnp.zeros(env.action_space.n), "returns {}. It should be {}.")


class _MistakeError(Exception):
    pass


@contextlib.contextmanager
def _calling(owner: Any, method: str) -> Iterator[None]:
    """Puts what goes wrong in a method into the terms of whoever wrote it."""
    name = f"{type(owner).__name__}.{method}"
    try:
        yield
    except _MistakeError as error:
        raise InputError(f"{name} {error}") from None
    except InputError:
        raise
    except dataclasses.FrozenInstanceError as error:
        raise InputError(f"{name} {error}. Keep what changes in the state.") from None
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [x for x in frames[1:] if x.line and not x.filename.startswith(_LIBRARIES)]
        where = f"\n  {own[-1].filename}, line {own[-1].lineno}: {own[-1].line}" if own else ""
        advice = next((text for kind, text in _ADVICE.items() if isinstance(error, kind)), None)
        if advice is None:
            cause = f"{type(error).__name__}: {error}".partition("\n")[0]
            raise InputError(f"{name} raised {cause}{where}") from error
        raise InputError(
            f"{name} {advice}. A float field is traced too, unless it is static=True.{where}"
        ) from None


def _blank(space: Any) -> Array:
    return jnp.zeros(space.shape, space.dtype)


def _parts(result: Any, names: str) -> tuple[Any, ...]:
    if type(result) is not tuple or len(result) != len(names.split()):
        raise _MistakeError(f"should return `{names}`.")
    return result


def _expect(found: Any, wanted: Any, message: str) -> None:
    """Widths may differ in 64-bit mode, where a Python float has 64 bits."""

    def describe(leaf: Any) -> str:
        kind = str(jnp.result_type(leaf))
        wide = kind.endswith(("32", "64"))
        return f"{kind[:-2] if wide else kind}{list(jnp.shape(leaf))}"

    both = [str(jax.tree.map(describe, tree)).replace("'", "") for tree in (found, wanted)]
    if both[0] != both[1]:
        raise _MistakeError(message.format(*both))


def _expect_scalars(values: Any) -> None:
    if not hasattr(values, "items"):
        raise _MistakeError(f"gives the metrics {values!r}. They should be a dict, if only {{}}.")
    for name, value in values.items():
        if not isinstance(value, Array | np.ndarray | np.generic | int | float):
            raise _MistakeError(f"gives {name} as {value!r}. Make it a number.")
        if jnp.shape(value):
            raise _MistakeError(f"gives {name} the shape {jnp.shape(value)}. Make it a scalar.")
