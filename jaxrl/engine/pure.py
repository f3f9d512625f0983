"""One member as pure functions, for use under your own `jit`, `vmap` and `scan`."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike
from numpy.typing import NDArray

from jaxrl.core import Agent, Env, FieldError, InputError, Metrics, Policy
from jaxrl.core.fields import check_used
from jaxrl.core.summation import KahanSum
from jaxrl.engine import instance
from jaxrl.engine import member as members
from jaxrl.engine.evaluation import Evaluation, play
from jaxrl.engine.member import Member
from jaxrl.engine.plan import Duration, Plan, check
from jaxrl.engine.shapes import check_shapes


def init_member(
    env: Env, agent: Agent, key: Array, *, steps: int, num_envs: int | None = None
) -> Member:
    """An untrained member whose schedules span `steps`."""
    plan = Plan.of(agent, Duration(steps=steps, num_envs=num_envs))
    if not isinstance(key, Array):
        raise InputError(f"A member starts from a key, such as jax.random.key(0), not {key!r}.")
    check_shapes(env)
    check_used([agent])
    check(env, agent, plan)
    return members.init(env, agent, key, plan.budget)


def train_member(
    env: Env,
    agent: Agent,
    start: Array | Member,
    *,
    steps: int,
    num_envs: int | None = None,
    curve_points: int = 1,
) -> tuple[Member, Metrics]:
    """Trains one member for `steps`, rounded up to whole rollouts.

    Args:
      start: a key, to train from scratch, or a member to train on. A member keeps the schedules
        that it was made with, which stay at their last values once they end. To train in slices,
        give `init_member` the total.
      steps, num_envs, curve_points: as in a config. They are static under `jit`.

    Returns:
      The whole final state, and the curves by name, each `[curve_points]`.

    Raises:
      InputError: for an observation that is not finite or is outside its space. Under `jit` or
        `vmap`, where nothing can be raised, the member's `diverged` is set.
    """
    if not isinstance(start, Member):
        start = init_member(env, agent, start, steps=steps, num_envs=num_envs)
    elif num_envs not in (None, start.num_envs):
        raise FieldError("num_envs", f"is {start.num_envs} for this member, and cannot change.")
    plan = Plan.of(agent, Duration(steps=steps, num_envs=start.num_envs, curve_points=curve_points))
    points, stretches = np.array(list(plan.stretches()), np.int32).T
    member, tallies, stray = members.advance(env, agent, start, jnp.asarray(stretches))
    blamed = stray.is_to_blame(member.diverged, tallies["reward"].sum())
    if not isinstance(blamed, jax.core.Tracer) and blamed:
        raise jax.device_get(stray).error(env)
    member = member._replace(diverged=member.diverged | stray.found)
    return member, jax.tree.map(lambda x: _by_point(x, points), tallies).curves()


def _by_point(sums: Array, points: NDArray[np.int32]) -> Array:
    """The sums of `[stretches, names]` for each point of the curves, which come in order."""

    def add(so_far: KahanSum, stretch: Any) -> tuple[KahanSum, Array]:
        terms, first = stretch
        so_far = instance.select(first, KahanSum.of(terms), so_far.plus(terms))
        return so_far, so_far.value

    firsts = np.diff(points, prepend=-1) > 0
    _, running = jax.lax.scan(add, KahanSum.of(sums[0]), (sums, firsts))
    lasts = np.flatnonzero(np.roll(firsts, -1))
    return running[lasts]


def evaluate(
    env: Env,
    policy: Policy,
    key: Array,
    episodes: int = 100,
    gamma: ArrayLike = 0.99,
    member: Member | None = None,
) -> Metrics:
    """The mean `return`, `discounted_return` and `episode_length` of fresh episodes.

    Args:
      member: the one whose problem to play, if the environment draws one for each.
    """
    Evaluation(episodes=episodes, gamma=gamma)  # type: ignore[arg-type]
    if member is not None:
        env = env.draw(member.streams.problem)
    elif env.is_drawn:
        raise InputError(f"{type(env).__name__} draws a problem for each member. Pass member=.")
    return play(env, policy, key, episodes, gamma)
