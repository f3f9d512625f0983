"""A policy as a `jax.export` artifact, which runs without jaxrl."""

import contextlib
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl import engine, planning
from jaxrl.agents.policies import GreedyPolicy
from jaxrl.core import Env, Policy, Transition

PLATFORMS = ("cpu", "cuda", "tpu")
# Two policies that are worth the same at both of these are taken to score the same at any gamma.
GAMMAS = 0.9, 0.9999
EPISODES = 128


class _Lowest(Policy):
    """Takes the lowest of the greedy actions."""

    greedy: GreedyPolicy

    def __call__(self, observation: Array, mask: Array | None, key: Array | None) -> Array:
        return jnp.int32(jnp.argmax(self.greedy.probabilities(observation, mask)))

    def probabilities(self, observation: Array, mask: Array | None) -> Array:
        chances = self.greedy.probabilities(observation, mask)
        return jax.nn.one_hot(jnp.argmax(chances), len(chances)) * (chances.max() > 0)


def export_policy(env: Env, policy: Policy, keys: bool | None = None) -> jax.export.Exported:
    """A function from a batch of observations, of any size, to their actions.

    It also takes their masks, if `env` has any, and last a `uint32[batch, 2]` key for each, if the
    policy is random.

    Args:
      keys: whether to take keys, and break ties uniformly as evaluation does. Without them a tie
        goes to the lowest action. By default it takes them if that would change its score.
    """
    step, key = (
        jax.eval_shape(lambda: Transition.zeros(env)),
        jax.ShapeDtypeStruct((2,), jnp.uint32),
    )
    policy, greedy = jax.tree.map(jnp.asarray, policy), isinstance(policy, GreedyPolicy)
    if keys is None:
        keys = isinstance(policy, GreedyPolicy) and _ties_matter(env, policy)

    def act(observation: Array, mask: Array | None, key: Array) -> Array:
        if isinstance(policy, GreedyPolicy) and not keys:
            return _Lowest(policy)(observation, mask, key)
        return jnp.asarray(policy(observation, mask, key), env.action_space.dtype)

    keyed = keys or (not greedy and _uses_key(act, step))

    def actions(observation: Array, *rest: Array) -> Array:
        data = rest[-1] if keyed else jnp.zeros(2, jnp.uint32)
        mask = None if step.mask is None else rest[0]
        return act(observation, mask, jax.random.wrap_key_data(data, impl="threefry2x32"))

    (batch,) = jax.export.symbolic_shape("batch")
    likes = jax.tree.leaves((step.observation, step.mask, key if keyed else None))
    batches = (jax.ShapeDtypeStruct((batch, *x.shape), x.dtype) for x in likes)
    with _without_locations(), jax.default_matmul_precision("float32"):
        return jax.export.export(jax.jit(jax.vmap(actions)), platforms=PLATFORMS)(*batches)


def _ties_matter(env: Env, policy: GreedyPolicy) -> bool:
    """By the exact values where there is a model, and otherwise by playing the same episodes."""
    key = jax.random.key(0)
    env = env.for_evaluation().fixed(key)
    if planning.has_model(env):
        model = planning.model_of(env)
        uniform, lowest = (
            np.nan_to_num(planning.Answers.of(x, model).probabilities)
            for x in (policy, _Lowest(policy))
        )
        if np.array_equal(uniform, lowest):
            return False
        scores = [
            [planning.evaluate_policy(model, x, gamma=gamma).start_value for gamma in GAMMAS]
            for x in (uniform, lowest)
        ]
    else:
        played = jax.jit(lambda x: engine.evaluate(env, x, key, EPISODES))
        scores = [jax.tree.leaves(played(x)) for x in (policy, _Lowest(policy))]
    return not np.allclose(scores[0], scores[1], rtol=1e-7, atol=0)


@contextlib.contextmanager
def _without_locations() -> Iterator[None]:
    """Or the file would name the folders of the machine that wrote it."""
    option = "jax_traceback_in_locations_limit"
    before = jax.config.values[option]
    jax.config.update(option, 0)
    try:
        yield
    finally:
        jax.config.update(option, before)


def _uses_key(act: Any, step: Transition) -> bool:
    traced = jax.make_jaxpr(act)(step.observation, step.mask, jax.eval_shape(jax.random.key, 0))
    key = traced.jaxpr.invars[-1]
    return any(x is key for equation in traced.eqns for x in equation.invars)
