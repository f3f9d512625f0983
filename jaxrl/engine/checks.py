"""Finding the usual mistakes in an environment or an agent, before anything is compiled."""

import functools
from contextlib import AbstractContextManager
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
    Outcome,
    Policy,
    Transition,
    noise,
)
from jaxrl.core.errors import FieldError, InputError
from jaxrl.core.fields import INT32_MAX
from jaxrl.core.spaces import Dict, leaves, zeros
from jaxrl.core.tracing import ContractError, explain_errors
from jaxrl.engine.plan import Plan


class IncompatibleAgentError(InputError):
    """The agent cannot work in the environment."""


def check(env: Env, agent: Agent, plan: Plan | None) -> None:
    """Raises `InputError` for a member that could not train. Fixed data need no plan."""
    _check_spaces(env)
    try:
        agent.check_env(env)
    except FieldError:
        raise
    except InputError as error:
        names = type(agent).__name__, type(env).__name__
        raise IncompatibleAgentError(f"{names[0]} does not fit {names[1]}: {error}") from None
    if plan:
        agent.check_budget(plan.budget)


def check_shapes(env: Env) -> None:
    """Traces an environment's methods, and raises `InputError` if one breaks the contract."""
    key = jax.eval_shape(jax.random.key, 0)
    jax.eval_shape(_trace_env, env, key)
    with _within(env, "for_evaluation"):
        if not isinstance(scored := env.for_evaluation(), Env) or scored.takes_turns:
            raise ContractError("should give an environment in which the agent has one side.")
    if scored is not env:
        jax.eval_shape(_trace_env, scored, key)


def check_agent_shapes(env: Env, agent: Agent, budget: Budget) -> None:
    """Does the same for an agent, in an environment that has passed `check_shapes`."""
    key = jax.eval_shape(jax.random.key, 0)
    jax.eval_shape(functools.partial(_trace_agent, budget=budget), env, agent, key)


def _check_spaces(env: Env) -> None:
    for name, kinds in (
        ("observation_space", (Discrete, Box, Dict)),
        ("action_space", (Discrete, Box)),
    ):
        with _within(env, name):
            if not isinstance(space := getattr(env, name), kinds):
                raise ContractError(
                    f"is {space!r}, from {type(space).__module__.partition('.')[0]}. "
                    f"It should be a {' or a '.join(f'jaxrl.{x.__name__}' for x in kinds)}."
                )
            if any(isinstance(x, Discrete) and x.n > INT32_MAX for x in leaves(space)):
                raise ContractError(f"is {space}, and may have at most {INT32_MAX:,} values.")


def _trace_env(env: Env, key: Array) -> None:
    _check_spaces(env)
    with _within(env, "takes_turns"):
        if not isinstance(env.takes_turns, bool):
            raise ContractError("should be True or False, as an attribute or a property.")
    with _within(env, "draw"):
        env = env.draw(key)
    with _within(env, "model"):
        if env.takes_turns and env.model() is not None:
            raise ContractError("should be None while it `takes_turns`: a model has one side.")
    with _within(env, "reset"):
        state = jax.tree.map(jnp.asarray, env.reset(noise.draw(env.reset_noise, key)))
    with _within(env, "step"):
        result = env.step(state, zeros(env.action_space), noise.draw(env.step_noise, key))
        if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], Outcome)):
            raise ContractError("should return `state, jaxrl.Outcome(reward, terminated)`.")
        following, outcome = result
        _expect(following, state, "returns the state {} and reset {}. They should be alike.")
        required = dict(zip(Outcome._fields, outcome[:3], strict=False))
        _expect_scalars(required | ({} if outcome.passed is None else {"passed": outcome.passed}))
        if jnp.issubdtype(jnp.result_type(outcome.terminated, outcome.truncated), jnp.floating):
            raise ContractError("gives a float for a flag. It is `Outcome(reward, terminated)`.")
        _expect_scalars(outcome.metrics or {})
        if env.takes_turns == (outcome.passed is None):
            raise ContractError("should give `Outcome.passed` if, and only if, it `takes_turns`.")
    with _within(env, "time_limit"):
        if env.step_limit is None and not (outcome.terminated is outcome.truncated is False):
            raise ContractError("is None, which is for bandits. Give episodes a limit.")
    with _within(env, "observe"):
        declared = zeros(env.observation_space)
        _expect(env.observe(state), declared, "returns {}, and observation_space says {}.")
    with _within(env, "mask"):
        if (mask := env.mask(state)) is not None:
            legal = jnp.ones(getattr(env.action_space, "n", 0), bool)
            _expect(mask, legal, "returns {}. It should be {}, for discrete actions.")
    with _within(env, "afterstate"):
        if env.afterstate_space is not None:
            after = env.afterstate(declared, zeros(env.action_space))
            if not isinstance(after, Afterstate):
                raise ContractError("should return a `jaxrl.Afterstate`.")
            wanted = zeros(env.afterstate_space)
            _expect(after.observation, wanted, "returns {}, and afterstate_space says {}.")
            _expect_scalars({"reward": after.reward, "terminated": after.terminated})


def _trace_agent(env: Env, agent: Agent, key: Array, budget: Budget) -> None:
    env = env.draw(key)
    step, action_like = Transition.zeros(env), zeros(env.action_space)
    with _within(agent, "init"):
        state = jax.tree.map(jnp.asarray, agent.init(key, env, budget))
    with _within(agent, "initial_memory"):
        memory = jax.tree.map(jnp.asarray, agent.initial_memory(state))
    with _within(agent, "act"):
        draws = noise.draw(agent.act_noise(env), key)
        acted = _parts(
            agent.act(state, memory, step.observation, step.mask, draws), "memory, action"
        )
        _expect(acted[0], memory, "returns the memory {} and initial_memory {}. Make them alike.")
        _expect(acted[1], action_like, "returns the action {}, and action_space says {}.")
    with _within(agent, "learn"):
        memory = jax.tree.map(lambda x: jnp.broadcast_to(x, (budget.num_envs, *x.shape)), memory)
        steps = Transition.zeros(env, (agent.rollout_length, budget.num_envs))
        draws = noise.draw(agent.learn_noise(env, budget.num_envs), key)
        learned = _parts(agent.learn(state, memory, steps, draws), "state, memory, metrics")
        _expect(learned[0], state, "returns the state {} and init {}. They should be alike.")
        _expect(learned[1], memory, "returns the memory {} and was given {}. Make them alike.")
        _expect_scalars(learned[2])
    with _within(agent, "policy"):
        if not isinstance(policy := agent.policy(state), Policy):
            raise ContractError(f"returns a {type(policy).__name__}. It should be a jaxrl.Policy.")
    with _within(policy, "__call__"):
        action = policy(step.observation, step.mask, key)
        _expect(action, action_like, "returns the action {}, and action_space says {}.")
    if isinstance(env.action_space, Discrete):
        for name, rest in {"probabilities": [step.mask], "q_values": []}.items():
            with _within(policy, name):
                if hasattr(policy, name):
                    values = getattr(policy, name)(step.observation, *rest)
                    _expect(values, jnp.zeros(env.action_space.n), "returns {}. It should be {}.")


def _within(owner: Any, method: str) -> AbstractContextManager[None]:
    return explain_errors(f"{type(owner).__name__}.{method}")


def _parts(result: Any, names: str) -> tuple[Any, ...]:
    if type(result) is not tuple or len(result) != len(names.split()):
        raise ContractError(f"should return `{names}`.")
    return result


def _expect(found: Any, wanted: Any, message: str) -> None:
    """Compares structure, shapes and dtypes, but not their widths, which 64-bit mode changes."""

    def describe(leaf: Any) -> str:
        kind = str(jnp.result_type(leaf))
        wide = kind.endswith(("32", "64"))
        return f"{kind[:-2] if wide else kind}{list(jnp.shape(leaf))}"

    both = [str(jax.tree.map(describe, tree)).replace("'", "") for tree in (found, wanted)]
    if both[0] != both[1]:
        raise ContractError(message.format(*both))


def _expect_scalars(values: Any) -> None:
    if not hasattr(values, "items"):
        raise ContractError(f"gives the metrics {values!r}. They should be a dict, if only {{}}.")
    for name, value in values.items():
        if not isinstance(value, Array | np.ndarray | np.generic | int | float):
            raise ContractError(f"gives {name} as {value!r}. Make it a number.")
        if jnp.shape(value):
            raise ContractError(f"gives {name} the shape {jnp.shape(value)}. Make it a scalar.")
