"""One member as pure functions, for use under your own `jit`, `vmap` and `scan`."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jax.typing import ArrayLike
from numpy.typing import NDArray

from jaxrl.core import Agent, Env, FieldError, InputError, Metrics, Policy
from jaxrl.core.fields import check_used
from jaxrl.core.summation import KahanSum
from jaxrl.engine.checks import check, check_shapes
from jaxrl.engine.evaluation import Evaluation, mean_scores
from jaxrl.engine.member import loop
from jaxrl.engine.member.loop import Member
from jaxrl.engine.plan import Plan


def init_member(
    env: Env, agent: Agent, key: Array, *, steps: int, num_envs: int | None = None
) -> Member:
    """Returns an untrained member, for `train_member` to train at once or in slices.

    Args:
        env: The environment.
        agent: The agent.
        key: The member's random key, such as `jax.random.key(0)` or a `member_key`.
        steps: The total number of environment steps, summed over the instances. The agent's
            schedules span them. It is static under `jit`.
        num_envs: The number of instances. By default it is what suits the agent. It is static
            under `jit`.

    Returns:
        The member's whole state.

    Raises:
        InputError: If an argument is not valid, or the agent cannot work in the environment.
    """
    plan = Plan.for_agent(agent, steps, num_envs)
    if not isinstance(key, Array):
        raise InputError(f"A member starts from a key, such as jax.random.key(0), not {key!r}.")
    check_shapes(env)
    check_used([agent])
    check(env, agent, plan)
    return loop.init(env, agent, key, plan.budget)


def train_member(
    env: Env,
    agent: Agent,
    start: Array | Member,
    *,
    steps: int,
    num_envs: int | None = None,
    curve_points: int = 1,
) -> tuple[Member, Metrics]:
    """Trains one member, as a pure function that works under `jit`, `vmap` and `scan`.

    Args:
        env: The environment.
        agent: The agent. Its float fields, like those of the environment, may be traced.
        start: A random key, to train from scratch, or a member to train further. A member keeps
            the schedules that it was made with, which stay at their last values once they end.
            To train in slices, give `init_member` the total number of steps.
        steps: The number of environment steps, summed over the instances. It is rounded up to
            whole rollouts, and is static under `jit`.
        num_envs: The number of instances. By default it is what suits the agent, or what the
            member already has. It is static under `jit`.
        curve_points: The most points on each learning curve. It is static under `jit`.

    Returns:
        member: The member's whole final state.
        curves: The learning curves by name, each as `[curve_points]`.

    Raises:
        InputError: If an argument is not valid, or if an observation is not finite or is outside
            its space. Under `jit` or `vmap`, such an observation sets `member.diverged` instead.

    Examples:
        >>> import jax, jaxrl
        >>> env, agent = jaxrl.envs.FrozenLake(), jaxrl.agents.QLearning()
        >>> key = jax.random.key(0)
        >>> member, curves = jaxrl.train_member(env, agent, key, steps=1000, curve_points=4)
        >>> curves["reward"].shape
        (4,)
        >>> policy = agent.policy(member.agent_state)
    """
    if not isinstance(start, Member):
        start = init_member(env, agent, start, steps=steps, num_envs=num_envs)
    elif num_envs not in (None, start.num_envs):
        raise FieldError("num_envs", f"is {start.num_envs} for this member, and cannot change.")
    plan = Plan.for_agent(agent, steps, start.num_envs, curve_points)
    points, segments = np.array(list(plan.segments()), np.int32).T
    member, sums, invalid = loop.advance(env, agent, start, jnp.asarray(segments))
    fatal = invalid.is_fatal(member.diverged, sums["reward"].sum())
    if not isinstance(fatal, jax.core.Tracer) and fatal:
        raise jax.device_get(invalid).error(env)
    # No spare start stays ready, since the next call may bring another environment.
    member = member._replace(diverged=member.diverged | invalid.found, spares=start.spares)
    return member, jax.tree.map(lambda x: _by_point(x, points), sums).curves()


def _by_point(sums: Array, points: NDArray[np.int32]) -> Array:
    """Adds up `[segments, names]` sums for each curve point. The `points` come in order."""

    def add(so_far: KahanSum, segment: Any) -> tuple[KahanSum, Array]:
        terms, first = segment
        so_far = optax.tree.where(first, KahanSum.of(terms), so_far.plus(terms))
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
    """Evaluates a policy on fresh episodes, as a pure function that works under `jit` and `vmap`.

    Args:
        env: The environment.
        policy: The policy, such as `agent.policy(member.agent_state)` or `run.policy()`.
        key: The random key of the episodes.
        episodes: The number of episodes, each of which runs to its end. It is static under `jit`.
        gamma: The discount factor of `discounted_return`.
        member: The member whose problem to evaluate on, if the environment draws one for each.

    Returns:
        The scalar means `return`, `discounted_return` and `episode_length` by name. The result is
            empty for an environment that has no episodes, such as a bandit.

    Raises:
        InputError: If `episodes` or `gamma` is not valid, or if `member` is needed and missing.
    """
    Evaluation(episodes=episodes, gamma=gamma)  # type: ignore[arg-type]
    if member is not None:
        env = env.draw(member.streams.problem)
    elif env.is_drawn:
        raise InputError(f"{type(env).__name__} draws a problem for each member. Pass member=.")
    return mean_scores(env, policy, key, episodes, gamma)
