"""The three compiled programs of a cohort: initialize it, train it for a chunk, evaluate it."""

import functools
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from jaxrl.backend import Layout, matmul_precision
from jaxrl.core import Agent, Budget, Env, Policy
from jaxrl.engine import loop
from jaxrl.engine.evaluation import EPISODES_AT_ONCE, evaluate_round
from jaxrl.engine.loop import Member
from jaxrl.engine.streams import member_key
from jaxrl.planning.evaluation import PolicyOutputs

CHUNK_SEGMENTS = 16  # A chunk with fewer is padded with empty segments.

Signature = tuple[Any, tuple[jax.ShapeDtypeStruct, ...]]


class Programs(NamedTuple):
    """Each program takes a value that the cohort shares, then arguments with a member axis.

    Attributes:
        init: Maps `seed, envs, agents, seed_indices` to members.
        advance: Maps `(segments, data), envs, agents, members` to the results of `loop.advance`.
            The members are donated.
        evaluate: Maps `(gamma, round), envs, agents, members` to the policies, and to their
            `PolicyOutputs` where there is a model, or else the scores of a round of episodes.
    """

    init: Any
    advance: Any
    evaluate: Any

    @property
    def device_bytes(self) -> int:
        """The most that one of the compiled programs holds on a device, with its intermediates."""
        return max(
            x.argument_size_in_bytes
            + x.output_size_in_bytes
            - x.alias_size_in_bytes
            + x.temp_size_in_bytes
            for x in (program.memory_analysis() for program in self)
        )


def build(layout: Layout, budget: Budget, episodes: int) -> Programs:
    """Returns the programs as jitted functions, which are not yet compiled."""

    def init(seed: Array, env: Env, agent: Agent, index: Array) -> Member:
        return loop.init(env, agent, member_key(seed, index), budget)

    def advance(shared: Any, env: Env, agent: Agent, member: Member) -> Any:
        segments, data = shared
        return loop.advance(env, agent, member, segments, layout.width, data)

    @matmul_precision("float32")
    def evaluate(shared: Any, env: Env, agent: Agent, member: Member) -> tuple[Policy, Any]:
        env, policy = env.draw(member.streams.problem), agent.policy(member.agent_state)
        if hasattr(policy, "probabilities") and (model := env.model()) is not None:
            return policy, PolicyOutputs.of(policy, model)
        return policy, evaluate_round(env, policy, member.streams.evaluation, episodes, *shared)

    return Programs(
        layout.jit(init, brief=True),
        layout.jit(advance, brief=False, donate=(3,)),
        layout.jit(evaluate, brief=layout.width * episodes <= EPISODES_AT_ONCE),
    )


@functools.lru_cache(maxsize=32)
def compiled(
    layout: Layout, budget: Budget, episodes: int, point: Signature, data: Signature
) -> Programs:
    """Compiles the programs for every `(env, agent)`, and any fixed data, of these signatures."""

    def stacked(like: Any) -> jax.ShapeDtypeStruct:
        shape = (layout.size, *like.shape)
        return jax.ShapeDtypeStruct(shape, like.dtype, sharding=layout.sharding)

    points = jax.tree.map(stacked, jax.tree.unflatten(*point))
    programs = build(layout, budget, episodes)
    init = programs.init.lower(np.uint32(0), *points, stacked(np.uint32(0))).compile()
    shared = np.zeros(CHUNK_SEGMENTS, np.int32), jax.tree.unflatten(*data)
    return Programs(
        init,
        programs.advance.lower(shared, *points, init.out_info).compile(),
        programs.evaluate.lower((np.float32(0), np.int32(0)), *points, init.out_info).compile(),
    )


@functools.lru_cache(maxsize=32)
def shapes_of(budget: Budget, point: Signature) -> tuple[Member, Policy]:
    """Returns the shapes of a member and of its policy, for an `(env, agent)` of this signature."""

    def make(env: Env, agent: Agent) -> tuple[Member, Policy]:
        member = loop.init(env, agent, member_key(0, 0), budget)
        return member, agent.policy(member.agent_state)

    return jax.eval_shape(make, *jax.tree.unflatten(*point))


def signature(tree: Any) -> Signature:
    """Returns what arguments must have in common to share a program: structure and leaf types."""
    leaves, structure = jax.tree.flatten(tree)
    return structure, tuple(jax.ShapeDtypeStruct(x.shape, x.dtype) for x in map(as_32_bit, leaves))


def as_32_bit(leaf: Any) -> np.ndarray:
    """Returns a leaf field as the programs take it, in float32 or int32."""
    array = np.asarray(leaf)
    return array.astype({"f": np.float32, "i": np.int32}.get(array.dtype.kind, array.dtype))


def nbytes(tree: Any) -> int:
    """Returns the size of a pytree of arrays, or of their shapes."""
    return sum(x.size * x.dtype.itemsize for x in jax.tree.leaves(tree))
