"""The training loop of one member: collect a rollout, learn from it, and repeat."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array
from jax.typing import ArrayLike

from jaxrl.backend import materialize, matmul_precision, noise_block
from jaxrl.core import Agent, Budget, Env, Metrics, Transition, noise
from jaxrl.core.counter import Counter64
from jaxrl.core.summation import KahanSum, stable_sum
from jaxrl.engine import instance, metrics
from jaxrl.engine.instance import Instance
from jaxrl.engine.metrics import EpisodeReturns, MetricSums
from jaxrl.engine.observations import InvalidObservation
from jaxrl.engine.streams import Streams

_ELAPSED = "steps/elapsed"  # The sum of the durations, where one step stands for several.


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
    """

    agent_state: Any
    instances: Instance
    memory: Any
    streams: Streams
    time: Counter64
    diverged: Array
    episode_reward: KahanSum

    @property
    def num_envs(self) -> int:
        """The number of instances."""
        return self.instances.length.shape[-1]


class _Actor(NamedTuple):
    """What changes at each step of an instance."""

    instance: Instance
    memory: Any
    returns: EpisodeReturns
    invalid: InvalidObservation


def init(env: Env, agent: Agent, key: Array, budget: Budget) -> Member:
    """Returns an untrained member."""
    streams = Streams.of(key)
    env = env.draw(streams.problem)
    agent_state = agent.init(streams.init, env, budget)
    instances = instance.start_batch(env, streams.start, budget.num_envs)
    memory = jax.vmap(lambda _: agent.initial_memory(agent_state))(instances)
    zero = KahanSum.of(jnp.zeros(budget.num_envs))
    return Member(agent_state, instances, memory, streams, Counter64.of(0), jnp.bool(False), zero)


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
    env: Env, agent: Agent, width: int, carry: tuple[Member, InvalidObservation], rollouts: Array
) -> tuple[tuple[Member, InvalidObservation], MetricSums]:
    """Runs `rollouts` rollouts, in blocks whose noise is drawn together, and sums their metrics."""
    member, invalid = carry
    num_envs, length = member.num_envs, agent.rollout_length
    draw = functools.partial(_draw_noise, env, agent, member.streams, num_envs)
    example = jax.eval_shape(draw, member.time)
    block = noise_block(sum(leaf.size for leaf in jax.tree.leaves(example)), width)
    # It is jitted so that finding its shapes and running it share one trace.
    rollout = jax.jit(functools.partial(_rollout, env, agent))

    def run_block(index: Array, carry: Any) -> Any:
        first = jnp.uint32(index * block)
        offsets = (first + jnp.arange(block, dtype=jnp.uint32)) * length
        block_noise = jax.vmap(lambda offset: draw(member.time.plus(offset)))(offsets)

        def run_rollout(position: ArrayLike, carry: Any) -> Any:
            learner, totals = carry
            learner, sums = rollout(*learner, *jax.tree.map(lambda x: x[position], block_noise))
            return learner, tuple(map(metrics.accumulate, totals, sums))

        if block == 1:
            return run_rollout(0, carry)
        count = jnp.minimum(block, rollouts - index * block)
        return jax.lax.fori_loop(0, count, run_rollout, carry)

    zero = KahanSum.of(jnp.zeros(num_envs))
    actors = _Actor(member.instances, member.memory, EpisodeReturns(zero, zero), invalid)
    learner = member.agent_state, actors
    zeros = tuple(map(metrics.zero_totals, jax.eval_shape(rollout, *learner, *example)[1]))
    (agent_state, actors), totals = jax.lax.fori_loop(
        0, -(-rollouts // block), run_block, (learner, zeros)
    )

    sums, of_agent = map(metrics.read_totals, totals)
    elapsed, episodes = sums.pop(_ELAPSED, rollouts * length), sums.pop("episodes")
    returns, episode_reward = actors.returns.split(member.episode_reward, episodes > 0)
    own = {"episodes": episodes, "return": returns, "reward": actors.returns.so_far.value}
    sums = jax.tree.map(stable_sum, metrics.merge(sums, own))
    # Each step belongs to an episode that has ended or to one that is ongoing.
    ended_length = elapsed - (actors.instance.length - member.instances.length)
    counts = {
        "episode_length": jnp.sum(ended_length, dtype=jnp.float32),
        "steps": jnp.float32(rollouts) * length * num_envs,
    }
    member = member._replace(
        agent_state=agent_state,
        instances=actors.instance,
        memory=actors.memory,
        time=member.time.plus(rollouts * length),
        episode_reward=episode_reward,
    )
    return (member, actors.invalid), MetricSums.of(of_agent, sums, counts)


def _rollout(
    env: Env, agent: Agent, agent_state: Any, actors: _Actor, step_noise: Any, learn_noise: Any
) -> tuple[tuple[Any, _Actor], tuple[Metrics, Metrics]]:
    """Steps each instance `rollout_length` times, and learns from the transitions.

    The instances' sums stay `[num_envs]` until the segment ends, which is cheaper than reducing
    them at each step.
    """

    def step(actor: _Actor, noises: Any) -> tuple[_Actor, Any]:
        current, memory, returns, invalid = actor
        act_noise, env_noise, reset_noise = materialize(noises)
        # Memory is renewed here and not at the ending, so that `learn` sees that of the last step.
        first = current.length == 0
        memory = optax.tree.where(first, agent.initial_memory(agent_state), memory)
        observation, mask = env.observe(current.state), env.mask(current.state)
        memory, action = agent.act(agent_state, memory, observation, mask, act_noise)
        current, transition, outcome = instance.step(env, current, materialize(action), env_noise)
        if agent.reads_observations:
            invalid = invalid.update(env, transition, first)
        own = {"episodes": jnp.float32(transition.ended)}
        if outcome.duration is not None:
            own[_ELAPSED] = jnp.float32(outcome.duration)
        sums = metrics.merge(jax.tree.map(jnp.float32, dict(outcome.metrics or {})), own)
        current = instance.reset_if(transition.ended, env, current, reset_noise)
        return _Actor(current, memory, returns.add(transition), invalid), (transition, sums)

    step_all = jax.vmap(step, in_axes=(0, -1))
    actors, (transitions, sums) = jax.lax.scan(step_all, actors, step_noise, agent.rollout_length)
    agent_state, memory, learned = agent.learn(agent_state, actors.memory, transitions, learn_noise)
    learner = agent_state, actors._replace(memory=memory)
    return learner, (jax.tree.map(stable_sum, sums), metrics.with_counts(learned))


def _draw_noise(env: Env, agent: Agent, streams: Streams, num_envs: int, time: Counter64) -> Any:
    """Draws the noise of the rollout that begins at `time`, for its steps and for learning."""

    def draw_step(offset: Array) -> Any:
        draw = functools.partial(noise.draw, time=time.plus(offset), batch=(num_envs,))
        act = draw(agent.act_noise(env), streams.act)
        return act, draw(env.step_noise, streams.step), draw(env.reset_noise, streams.reset)

    step_noise = jax.vmap(draw_step)(jnp.arange(agent.rollout_length, dtype=jnp.uint32))
    return step_noise, noise.draw(agent.learn_noise(env, num_envs), streams.learn, time)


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
