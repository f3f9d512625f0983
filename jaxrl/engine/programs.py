"""The three compiled programs that train a cohort: start it, advance it by a chunk, grade it."""

import functools
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from jaxrl.backend import matmul_precision
from jaxrl.core import Agent, Budget, Env, Policy, Transition
from jaxrl.engine import member as members
from jaxrl.engine.devices import Layout
from jaxrl.engine.evaluation import EPISODES_AT_ONCE, play_round
from jaxrl.engine.member import Member
from jaxrl.engine.streams import member_key
from jaxrl.planning import Answers

STRETCHES = 16  # in one chunk, which is padded with ones of no rollouts

# Options for a CPU. XLA prefers 256-bit vectors even where there are 512, at half the speed.
_HOT = {"xla_cpu_prefer_vector_width": 512}
# Some programs run too briefly to repay optimising them.
_BRIEF = {"xla_backend_optimization_level": 0}
if jax.__version_info__ < (0, 11):
    _BRIEF["xla_cpu_use_fusion_emitters"] = False  # its older code generator is twice as quick


class Programs(NamedTuple):
    """Each takes a value that the cohort shares, then arguments with a leading member axis."""

    init: Any  # seed, envs, agents, seed indices -> members
    advance: Any  # (stretches, data or None), envs, agents, members (donated) -> members, ...
    grade: Any  # (gamma, round), envs, agents, members -> policies, and answers or else scores

    @property
    def device_bytes(self) -> int:
        """The most that one of them holds on a device, intermediates included, once compiled."""
        return max(
            x.argument_size_in_bytes
            + x.output_size_in_bytes
            - x.alias_size_in_bytes
            + x.temp_size_in_bytes
            for x in (program.memory_analysis() for program in self)
        )


def build(layout: Layout, budget: Budget, episodes: int) -> Programs:
    """The programs as jitted functions, not yet compiled."""

    def init(seed: Array, env: Env, agent: Agent, index: Array) -> Member:
        return members.init(env, agent, member_key(seed, index), budget)

    def advance(shared: Any, env: Env, agent: Agent, member: Member) -> Any:
        stretches, data = shared
        return members.advance(env, agent, member, stretches, layout.width, data)

    @matmul_precision("float32")
    def grade(shared: Any, env: Env, agent: Agent, member: Member) -> tuple[Policy, Any]:
        env, policy = env.draw(member.streams.problem), agent.policy(member.agent_state)
        if Answers.available(policy) and (model := env.model()) is not None:
            return policy, Answers.of(policy, model)
        return policy, play_round(env, policy, member.streams.evaluation, episodes, *shared)

    brief = layout.width * episodes <= EPISODES_AT_ONCE
    return Programs(
        layout.spread(init, _BRIEF),
        layout.spread(advance, _HOT, donate=(3,)),
        layout.spread(grade, _BRIEF if brief else _HOT),
    )


def compiled(
    layout: Layout, budget: Budget, episodes: int, point: tuple[Env, Agent], data: Transition | None
) -> Programs:
    """The programs, compiled for every point with the static fields and shapes of this one."""
    return _compiled(layout, budget, episodes, signature(point), signature(data))


def signature(point: Any) -> tuple[Any, tuple[jax.ShapeDtypeStruct, ...]]:
    """What points must have in common to share a program."""
    leaves, structure = jax.tree.flatten(point)
    return structure, tuple(jax.ShapeDtypeStruct(x.shape, x.dtype) for x in map(narrow, leaves))


def narrow(leaf: Any) -> np.ndarray:
    """A leaf field as the programs take it, in 32 bits."""
    array = np.asarray(leaf)
    return array.astype({"f": np.float32, "i": np.int32}.get(array.dtype.kind, array.dtype))


def member_like(budget: Budget, point: tuple[Env, Agent]) -> Member:
    """The shapes of one member's state, found without making one."""
    return _likes(budget, signature(point))[0]


def policy_like(budget: Budget, point: tuple[Env, Agent]) -> Policy:
    return _likes(budget, signature(point))[1]


def nbytes(like: Any) -> int:
    return sum(x.size * x.dtype.itemsize for x in jax.tree.leaves(like))


@functools.lru_cache(maxsize=32)
def _likes(budget: Budget, signature: Any) -> Any:
    def make(env: Env, agent: Agent) -> tuple[Member, Policy]:
        member = members.init(env, agent, member_key(0, 0), budget)
        return member, agent.policy(member.agent_state)

    return jax.eval_shape(make, *signature[0].unflatten(signature[1]))


@functools.lru_cache(maxsize=32)
def _compiled(layout: Layout, budget: Budget, episodes: int, signature: Any, data: Any) -> Programs:
    def stacked(like: Any) -> jax.ShapeDtypeStruct:
        shape = (layout.size, *like.shape)
        return jax.ShapeDtypeStruct(shape, like.dtype, sharding=layout.sharding)

    structure, leaves = signature
    point = structure.unflatten(map(stacked, leaves))
    programs = build(layout, budget, episodes)
    init = programs.init.lower(np.uint32(0), *point, stacked(np.uint32(0))).compile()
    shared = np.zeros(STRETCHES, np.int32), data[0].unflatten(data[1])
    return Programs(
        init,
        programs.advance.lower(shared, *point, init.out_info).compile(),
        programs.grade.lower((np.float32(0), np.int32(0)), *point, init.out_info).compile(),
    )
