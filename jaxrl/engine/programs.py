"""The three compiled programs of a cohort: initialize it, train it for a chunk, evaluate it."""

import functools
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from jaxrl.backend import Layout, matmul_precision
from jaxrl.core import Agent, Budget, Env, Policy
from jaxrl.engine.evaluation import EPISODES_AT_ONCE, evaluate_round
from jaxrl.engine.member import loop
from jaxrl.engine.member.loop import Member
from jaxrl.engine.member.streams import member_key
from jaxrl.planning.evaluation import PolicyOutputs

CHUNK_SEGMENTS = 16  # A chunk with fewer is padded with empty segments.
# An evaluation is too brief to optimize if one step of all its episodes reads at most `BRIEF_BYTES`
# of policies. An episode's step counts as `STEP_BYTES` even if its policy is smaller.
BRIEF_BYTES, STEP_BYTES = 2**22, 2**13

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


def build(layout: Layout, budget: Budget, episodes: int, policy_bytes: int = 0) -> Programs:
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

    evaluated = layout.width * episodes * max(policy_bytes, STEP_BYTES)
    return Programs(
        layout.jit(init, brief=True),
        layout.jit(advance, brief=budget.steps == 1, donate=(3,)),  # as for the baseline
        layout.jit(evaluate, brief=episodes <= EPISODES_AT_ONCE and evaluated <= BRIEF_BYTES),
    )


@functools.lru_cache(maxsize=32)
def compiling(
    layout: Layout, budget: Budget, episodes: int, point: Signature, data: Signature
) -> list[Future[Any]]:
    """Starts to compile the programs for every `(env, agent)`, and any data, of these signatures.

    They are traced in the caller's thread, and each is then compiled in a thread of its own.
    """

    def stacked(like: Any) -> jax.ShapeDtypeStruct:
        shape = (layout.size, *like.shape)
        return jax.ShapeDtypeStruct(shape, like.dtype, sharding=layout.sharding)

    member, policy = shapes_of(budget, point)
    programs = build(layout, budget, episodes, nbytes(policy))
    *points, members = jax.tree.map(stacked, (*jax.tree.unflatten(*point), member))
    shared = np.zeros(CHUNK_SEGMENTS, np.int32), jax.tree.unflatten(*data)
    pool = ThreadPoolExecutor()

    def start(program: Any, *arguments: Any) -> Future[Any]:
        return pool.submit(program.lower(*arguments).compile)

    advance = start(programs.advance, shared, *points, members)  # It takes the longest.
    init = start(programs.init, np.uint32(0), *points, stacked(np.uint32(0)))
    evaluate = start(programs.evaluate, (np.float32(0), np.int32(0)), *points, members)
    pool.shutdown(wait=False)
    return [init, advance, evaluate]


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
