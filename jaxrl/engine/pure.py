"""One member as pure functions, for use under your own `jit`, `vmap` and `scan`."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl.core import Agent, Env, FieldError, Metrics
from jaxrl.core.fields import check_used
from jaxrl.engine import member as members
from jaxrl.engine.member import Member
from jaxrl.engine.plan import Duration, Plan, check


def init_member(
    env: Env, agent: Agent, key: Array, *, steps: int, num_envs: int | None = None
) -> Member:
    """An untrained member whose schedules span `steps`."""
    plan = Plan.of(agent, Duration(steps=steps, num_envs=num_envs))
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
        that it was made with, so give `init_member` the total to train in slices.
      steps, num_envs, curve_points: as in a config. They are static under `jit`.

    Returns:
      The whole final state, and the curves by name, each `[curve_points]`.
    """
    if not isinstance(start, Member):
        start = init_member(env, agent, start, steps=steps, num_envs=num_envs)
    elif num_envs not in (None, start.num_envs):
        raise FieldError("num_envs", f"is {start.num_envs} for this member, and cannot change.")
    plan = Plan.of(agent, Duration(steps=steps, num_envs=start.num_envs, curve_points=curve_points))
    points, stretches = np.array(list(plan.stretches()), np.int32).T
    member, tallies = members.advance(env, agent, start, jnp.asarray(stretches))
    tally = jax.tree.map(lambda x: jax.ops.segment_sum(x, points, plan.curve_points), tallies)
    return member, tally.curves()
