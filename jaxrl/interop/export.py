"""A policy as a `jax.export` artifact, which runs without jaxrl."""

import contextlib
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl.agents.policies import GreedyPolicy
from jaxrl.core import Env, Policy, Transition

PLATFORMS = ("cpu", "cuda", "tpu")


def export_policy(env: Env, policy: Policy, keys: bool = False) -> jax.export.Exported:
    """A function from a batch of observations, of any size, to their actions.

    It also takes their masks, if `env` has any, and last a `uint32[batch, 2]` key for each, if the
    policy is random or `keys` is set. Without keys a tie goes to the lowest action.
    """
    step, key = (
        jax.eval_shape(lambda: Transition.blank(env)),
        jax.ShapeDtypeStruct((2,), jnp.uint32),
    )
    policy, greedy = jax.tree.map(jnp.asarray, policy), isinstance(policy, GreedyPolicy)

    def act(observation: Array, mask: Array | None, key: Array) -> Array:
        if isinstance(policy, GreedyPolicy) and not keys:
            return jnp.int32(jnp.argmax(policy.probabilities(observation, mask)))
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
