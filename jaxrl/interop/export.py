"""Exporting a policy as a `jax.export` artifact, which runs without jaxrl."""

import contextlib
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl import engine, planning
from jaxrl.components.policies import GreedyPolicy, choose_action
from jaxrl.core import Env, Policy, Transition

PLATFORMS = ("cpu", "cuda", "tpu")
# Two policies with equal values at both of these discounts are assumed equal at any discount.
GAMMAS = 0.9, 0.9999
EPISODES = 128


class _FirstGreedy(Policy):
    """Breaks ties between greedy actions in favor of the lowest index."""

    greedy: GreedyPolicy

    def __call__(self, observation: Any, mask: Array | None, key: Array | None) -> Array:
        return choose_action(self.greedy.probabilities(observation, mask), None)

    def probabilities(self, observation: Any, mask: Array | None) -> Array:
        probabilities = self.greedy.probabilities(observation, mask)
        return jax.nn.one_hot(jnp.argmax(probabilities), len(probabilities)) * (
            probabilities.max() > 0
        )


def export_policy(env: Env, policy: Policy, keys: bool | None = None) -> jax.export.Exported:
    """Exports a policy as a compiled function that runs without jaxrl, on a CPU, GPU or TPU.

    The function maps `[batch, ...]` observations to their actions, for any batch size. It takes
    dictionary observations as a dictionary of such arrays. If the environment has action masks, its
    second argument is `bool[batch, actions]`. If the policy is random, its last argument is
    `uint32[batch, 2]`, a random key for each observation.

    Args:
        env: The environment that the policy was trained in.
        policy: One member's policy.
        keys: Whether the function takes keys and breaks ties uniformly, as evaluation does. Without
            keys, a tie goes to the lowest action. By default it takes keys only if that changes the
            policy's score.

    Returns:
        The exported function, which has the methods `call` and `serialize`.
    """
    step = jax.eval_shape(lambda: Transition.zeros(env))
    key = jax.ShapeDtypeStruct((2,), jnp.uint32)
    policy, greedy = jax.tree.map(jnp.asarray, policy), isinstance(policy, GreedyPolicy)
    if keys is None:
        keys = isinstance(policy, GreedyPolicy) and _ties_matter(env, policy)

    def act(observation: Any, mask: Array | None, key: Array) -> Array:
        if isinstance(policy, GreedyPolicy) and not keys:
            return _FirstGreedy(policy)(observation, mask, key)
        return jnp.asarray(policy(observation, mask, key), env.action_space.dtype)

    keyed = keys or (not greedy and _uses_key(act, step))

    def actions(observation: Any, *rest: Array) -> Array:
        data = rest[-1] if keyed else jnp.zeros(2, jnp.uint32)
        mask = None if step.mask is None else rest[0]
        return act(observation, mask, jax.random.wrap_key_data(data, impl="threefry2x32"))

    (batch,) = jax.export.symbolic_shape("batch")
    inputs = [x for x in (step.observation, step.mask, key if keyed else None) if x is not None]
    batches = jax.tree.map(lambda x: jax.ShapeDtypeStruct((batch, *x.shape), x.dtype), inputs)
    with _without_locations(), jax.default_matmul_precision("float32"):
        return jax.export.export(jax.jit(jax.vmap(actions)), platforms=PLATFORMS)(*batches)


def _ties_matter(env: Env, policy: GreedyPolicy) -> bool:
    """Tests whether tie-breaking changes the score, exactly or on the same sampled episodes."""
    key = jax.random.key(0)
    env, policies = env.for_evaluation().fixed(key), (policy, _FirstGreedy(policy))
    if planning.has_model(env):
        model = planning.model_of(env)
        tables = [
            np.nan_to_num(planning.PolicyOutputs.of(x, model).probabilities) for x in policies
        ]
        if np.array_equal(*tables):
            return False
        scores = [
            [planning.evaluate_policy(model, x, gamma=gamma).start_value for gamma in GAMMAS]
            for x in tables
        ]
    else:
        evaluate = jax.jit(lambda x: engine.evaluate(env, x, key, EPISODES))
        scores = [jax.tree.leaves(evaluate(x)) for x in policies]
    return not np.allclose(scores[0], scores[1], rtol=1e-7, atol=0)


@contextlib.contextmanager
def _without_locations() -> Iterator[None]:
    """Omits source locations, which would put this machine's paths into the exported file."""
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
