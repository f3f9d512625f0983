"""Checking an agent by training it briefly."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl import engine
from jaxrl.core import Agent, Discrete, Env, InputError, Outcome
from jaxrl.core.fields import subclass
from jaxrl.core.spaces import described, outside


def _watched(env: Env) -> Env:
    """The same environment, which also counts the actions that are not allowed."""

    def step(self: Env, state: Any, action: Array, noise: Any) -> tuple[Any, Outcome]:
        following, outcome = type(env).step(self, state, action, noise)
        counts = _faults(self, action, self.mask(state))
        return following, outcome._replace(metrics={**(outcome.metrics or {}), **counts})

    return subclass(type(env).__name__, type(env), {}, step=step).unchecked(env.as_dict())


def check_agent(agent: Agent, env: Env, steps: int = 2048, num_envs: int = 4) -> None:
    """Raises `InputError`, which says what is wrong, unless `agent` keeps the contract in `env`.

    It traces each method, and then trains for `steps`, twice. It does not ask for a good score.
    """
    if not (isinstance(agent, Agent) and isinstance(env, Env)):
        raise InputError("check_agent takes instances, as in check_agent(MyAgent(), CartPole()).")
    plan, name = (
        engine.Plan.of(agent, engine.Duration(steps=steps, num_envs=num_envs)),
        type(agent).__name__,
    )
    engine.check_shapes(env)
    engine.check(env, agent, plan)
    engine.check_agent_shapes(env, agent, plan.budget)
    watched = _watched(env)

    def train(agent: Agent) -> Any:
        key = engine.member_key(0, 0)
        member, curves = engine.train_member(watched, agent, key, steps=steps, num_envs=num_envs)
        policy = agent.policy(member.agent_state)

        def greedy_faults(state: Any, key: Array) -> Any:
            observation, mask = env.observe(state), env.mask(state)
            action = policy(observation, mask, key)
            faults = _faults(env, action, mask)
            if hasattr(policy, "probabilities") and isinstance(env.action_space, Discrete):
                chances = policy.probabilities(observation, mask)
                faults["unlikely"] = ~(jnp.isclose(chances.sum(), 1, 1e-4) & (chances[action] > 0))
            return faults

        keys = jax.random.split(key, num_envs)
        return (
            member.diverged,
            policy,
            curves,
            jax.vmap(greedy_faults)(member.instances.state, keys),
        )

    first, second = (jax.device_get(jax.jit(lambda x: train(x))(agent)) for _ in range(2))
    diverged, policy, curves, greedy = first
    for method, counts in ((f"{name}.act", curves), (f"{type(policy).__name__}.__call__", greedy)):
        if counts["outside_the_space"].any():
            raise InputError(
                f"{method} chose an action outside action_space, {described(env.action_space)}."
            )
        if counts["against_the_mask"].any():
            raise InputError(f"{method} chose an action that its mask forbids.")
    if diverged:
        raise InputError(f"{name}.policy holds a number that is not finite after {steps} steps.")
    if np.any(greedy.get("unlikely")):
        raise InputError(
            f"{type(policy).__name__}.probabilities should sum to 1, and be the chances of the "
            "actions that the policy takes. Exact grading relies on them."
        )
    pairs = zip(jax.tree.leaves(first), jax.tree.leaves(second), strict=True)
    if not all(np.array_equal(*pair, equal_nan=True) for pair in pairs):
        raise InputError(
            f"{name} gave other results for the same noise. Draw from `noise` and `key` alone: "
            "numpy.random, random and counters in Python run only once, while compiling."
        )


def _faults(env: Env, action: Array, mask: Array | None) -> dict[str, Any]:
    return {
        "outside_the_space": outside(env.action_space, jnp.expand_dims(action, 0))[0],
        "against_the_mask": jnp.bool(False) if mask is None else ~mask[action],
    }
