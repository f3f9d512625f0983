"""Checking an agent by training it briefly."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl import engine
from jaxrl.core import Agent, Discrete, Env, InputError, Outcome
from jaxrl.core.fields import subclass
from jaxrl.core.spaces import describe_range, outside


def _instrumented(env: Env) -> Env:
    """Returns the same environment, with metrics that count invalid actions."""

    def step(self: Env, state: Any, action: Array, noise: Any) -> tuple[Any, Outcome]:
        next_state, outcome = type(env).step(self, state, action, noise)
        counts = _violations(self, action, self.mask(state))
        return next_state, outcome._replace(metrics={**(outcome.metrics or {}), **counts})

    return subclass(type(env).__name__, type(env), {}, step=step).unchecked(env.as_dict())


def check_agent(agent: Agent, env: Env, steps: int = 2048, num_envs: int = 4) -> None:
    """Checks that an agent keeps the contract of `Agent` in an environment.

    The check traces each method, and then trains twice with the same key. It verifies shapes and
    dtypes, that actions are legal, that the policy is finite, and that the results repeat. It does
    not require a good score.

    Args:
        agent: The agent to check.
        env: An environment that the agent supports.
        steps: The number of environment steps to train for.
        num_envs: The number of environment instances.

    Raises:
        InputError: For the first violation, with a message that says what is wrong.
    """
    if not (isinstance(agent, Agent) and isinstance(env, Env)):
        raise InputError("check_agent takes instances, as in check_agent(MyAgent(), CartPole()).")
    name = type(agent).__name__
    plan = engine.Plan.for_agent(agent, steps, num_envs)
    engine.check_shapes(env)
    engine.check(env, agent, plan)
    engine.check_agent_shapes(env, agent, plan.budget)
    counting = _instrumented(env)

    def train(agent: Agent) -> Any:
        key = engine.member_key(0, 0)
        member, curves = engine.train_member(counting, agent, key, steps=steps, num_envs=num_envs)
        policy = agent.policy(member.agent_state)

        def check_policy(state: Any, key: Array) -> Any:
            observation, mask = env.observe(state), env.mask(state)
            action = policy(observation, mask, key)
            violations = _violations(env, action, mask)
            if hasattr(policy, "probabilities") and isinstance(env.action_space, Discrete):
                p = policy.probabilities(observation, mask)
                violations["unlikely"] = ~(jnp.isclose(p.sum(), 1, 1e-4) & (p[action] > 0))
            return violations

        greedy = jax.vmap(check_policy)(member.instances.state, jax.random.split(key, num_envs))
        return member.diverged, policy, curves, greedy

    first, second = (jax.device_get(jax.jit(lambda x: train(x))(agent)) for _ in range(2))
    diverged, policy, curves, greedy = first
    for method, counts in ((f"{name}.act", curves), (f"{type(policy).__name__}.__call__", greedy)):
        if counts["outside_the_space"].any():
            bounds = describe_range(env.action_space)
            raise InputError(f"{method} chose an action outside action_space, {bounds}.")
        if counts["against_the_mask"].any():
            hint = " It has also diverged, so look for a NaN in `learn`." if diverged else ""
            raise InputError(f"{method} chose an action that its mask forbids.{hint}")
    if diverged:
        raise InputError(f"{name}.policy holds a number that is not finite after {steps} steps.")
    if np.any(greedy.get("unlikely")):
        raise InputError(
            f"{type(policy).__name__}.probabilities should sum to 1, and be the probabilities "
            "of the actions that the policy takes. Exact evaluation relies on them."
        )
    pairs = zip(jax.tree.leaves(first), jax.tree.leaves(second), strict=True)
    if not all(np.array_equal(*pair, equal_nan=True) for pair in pairs):
        raise InputError(
            f"{name} gave other results for the same noise. Draw from `noise` and `key` alone: "
            "numpy.random, random and counters in Python run only once, while compiling."
        )


def _violations(env: Env, action: Array, mask: Array | None) -> dict[str, Any]:
    return {
        "outside_the_space": outside(env.action_space, jnp.asarray(action)),
        "against_the_mask": jnp.bool(False) if mask is None else ~mask[action],
    }
