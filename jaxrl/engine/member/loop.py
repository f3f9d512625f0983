"""The compiled loop of one member, which trains it segment by segment and sums its metrics."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl.backend import matmul_precision
from jaxrl.core import Agent, Budget, Env, Transition, noise
from jaxrl.core.counter import Counter64
from jaxrl.core.summation import KahanSum, stable_sum
from jaxrl.engine.member import metrics, rollouts
from jaxrl.engine.member.instance import Instance
from jaxrl.engine.member.metrics import EpisodeReturns, MetricSums
from jaxrl.engine.member.observations import InvalidObservation
from jaxrl.engine.member.starts import Spares, Starter, Supply
from jaxrl.engine.member.streams import Streams


class Member(NamedTuple):
    """The whole state of one member. Training on from a copy of it gives the same result.

    Attributes:
        agent_state: What `Agent.init` returned and `Agent.learn` has since updated. Pass it to
            `Agent.policy` for the greedy policy.
        instances: The state and the episode length of each instance, as `[num_envs]`.
        memory: The agent's memory for each instance, as `[num_envs]`.
        streams: The member's random keys, one for each use.
        time: The number of steps that each instance has taken.
        diverged: Whether the policy or a reward has held a number that is not finite.
        episode_reward: The reward so far of each ongoing episode, as `[num_envs]`.
        episodes: The number of episodes that each instance has ended, as `[num_envs]`.
        spares: The start states that have been prepared for their next episodes.
    """

    agent_state: Any
    instances: Instance
    memory: Any
    streams: Streams
    time: Counter64
    diverged: Array
    episode_reward: KahanSum
    episodes: Counter64
    spares: Spares

    @property
    def num_envs(self) -> int:
        """The number of instances."""
        return self.instances.length.shape[-1]


def init(env: Env, agent: Agent, key: Array, budget: Budget) -> Member:
    """Returns an untrained member."""
    streams = Streams.of(key)
    env = env.draw(streams.problem)
    agent_state = agent.init(streams.init, env, budget)
    episodes = jax.tree.map(lambda x: jnp.full(budget.num_envs, x), time := Counter64.of(0))
    instances, spares = Starter(env, streams.reset, episodes).first()
    memory = jax.vmap(lambda _: agent.initial_memory(agent_state))(instances)
    diverged, reward = jnp.bool(False), KahanSum.of(jnp.zeros(budget.num_envs))
    return Member(agent_state, instances, memory, streams, time, diverged, reward, episodes, spares)


def advance(
    env: Env, agent: Agent, member: Member, segments: Array, width: int = 1, data: Any = None
) -> tuple[Member, MetricSums, InvalidObservation]:
    """Trains a member for some segments in turn.

    Args:
        env: The environment.
        agent: The agent.
        member: The member's state so far.
        segments: The number of rollouts in each segment, as `[segments]`. It may end in zeros.
        width: How many members the caller runs under `vmap`. It changes only the speed.
        data: Fixed `[samples]` transitions to learn from. The segments then count iterations.

    Returns:
        The member, the sums of each segment, and the latest invalid observation of any instance.
    """
    env = env.draw(member.streams.problem)
    invalid = InvalidObservation.none(env, member.num_envs)
    with matmul_precision(agent.matmul_precision):
        if data is None:
            train = functools.partial(_train_segment, env, agent, width)
            (member, invalid), sums = _scan_segments(train, (member, invalid), segments)
        else:
            fit = functools.partial(_fit_segment, env, agent, data)
            member, sums = _scan_segments(fit, member, segments)
    rewards = sums["reward"] if data is None else 0.0
    diverged = member.diverged | ~_all_finite((agent.policy(member.agent_state), rewards))
    latest = jax.tree.map(lambda x: x[jnp.argmax(invalid.element)], invalid)
    return member._replace(diverged=diverged), sums, latest


def _scan_segments(segment: Any, carry: Any, segments: Array) -> tuple[Any, MetricSums]:
    """Works like `lax.scan`, but skips the empty segments that pad a chunk."""
    segment = jax.jit(segment)
    like = jax.eval_shape(segment, carry, segments[0])[1]
    zeros = jax.tree.map(lambda x: jnp.zeros((len(segments), *x.shape), x.dtype), like)

    def run(index: Array, both: Any) -> Any:
        carry, sums = segment(both[0], segments[index])
        return carry, sums.replace(values=both[1].values.at[index].set(sums.values))

    return jax.lax.fori_loop(0, jnp.count_nonzero(segments), run, (carry, zeros))


def _train_segment(
    env: Env, agent: Agent, width: int, carry: tuple[Member, InvalidObservation], count: Array
) -> tuple[tuple[Member, InvalidObservation], MetricSums]:
    """Runs `count` rollouts, and sums their metrics."""
    (member, invalid), steps = carry, count * agent.rollout_length
    zero = KahanSum.of(jnp.zeros(member.num_envs))
    actors = rollouts.Actor(member.instances, member.memory, EpisodeReturns(zero, zero), invalid)
    starter = Starter(env, member.streams.reset, member.episodes)
    supply = Supply(jnp.zeros(member.num_envs, jnp.int32), member.spares)
    learner = rollouts.Learner(member.agent_state, actors, supply)
    (agent_state, actors, supply), sums, of_agent = rollouts.run(
        env, agent, member.streams, starter, member.time, learner, count, width
    )

    elapsed, episodes = sums.pop(rollouts.ELAPSED, steps), jnp.float32(supply.taken)
    returns, episode_reward = actors.returns.split(member.episode_reward, episodes > 0)
    own = {"episodes": episodes, "return": returns, "reward": actors.returns.so_far.value}
    sums = jax.tree.map(stable_sum, metrics.merge(sums, own))
    # Each step belongs to an episode that has ended or to one that is ongoing.
    ended_length = elapsed - (actors.instance.length - member.instances.length)
    counts = {
        "episode_length": jnp.sum(ended_length, dtype=jnp.float32),
        "steps": jnp.float32(steps) * member.num_envs,
    }
    member = member._replace(
        agent_state=agent_state,
        instances=actors.instance,
        memory=actors.memory,
        time=member.time.plus(steps),
        episode_reward=episode_reward,
        episodes=member.episodes.plus(supply.taken),
        spares=starter.kept(supply),
    )
    return (member, actors.invalid), MetricSums.of(of_agent, sums, counts)


def _fit_segment(
    env: Env, agent: Agent, data: Transition, member: Member, iterations: Array
) -> tuple[Member, MetricSums]:
    """Learns from fixed data. An iteration takes the place of a rollout, and no step is taken."""

    def fit(state: Any, index: Any) -> Any:
        draws = noise.draw(agent.learn_noise(env, 1), member.streams.learn, member.time.plus(index))
        state, learned = agent.fit(state, data, draws)
        return state, metrics.with_counts(learned)

    def iterate(index: Array, carry: Any) -> Any:
        state, terms = fit(carry[0], index)
        return state, metrics.accumulate(carry[1], terms)

    zeros = metrics.zero_totals(jax.eval_shape(fit, member.agent_state, 0)[1])
    state, totals = jax.lax.fori_loop(0, iterations, iterate, (member.agent_state, zeros))
    member = member._replace(agent_state=state, time=member.time.plus(iterations))
    return member, MetricSums.of(metrics.read_totals(totals), {"steps": jnp.float32(iterations)})


def _all_finite(tree: Any) -> Array:
    floats = [x for x in jax.tree.leaves(tree) if jnp.issubdtype(jnp.result_type(x), jnp.floating)]
    return jnp.all(jnp.isfinite(jnp.concatenate([jnp.ravel(x) for x in floats])))
