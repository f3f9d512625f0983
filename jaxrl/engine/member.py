"""The training loop of one member: collect a rollout, learn from it, repeat."""

import functools
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxrl.backend import materialize, matmul_precision
from jaxrl.core import Agent, Budget, Env, Metrics, Transition, noise
from jaxrl.core.counter import Counter64
from jaxrl.core.summation import KahanSum, stable_sum
from jaxrl.engine import fitting, instance
from jaxrl.engine.earnings import Earnings
from jaxrl.engine.instance import Instance
from jaxrl.engine.strays import Stray
from jaxrl.engine.streams import Streams
from jaxrl.engine.tally import Tally, added, joined, measured, no_totals, values_of

# Noise is drawn for a block of rollouts at once, in about this many words: enough to fill the
# vector units when there are few instances, and few enough to stay in the cache.
BLOCK_WORDS = 2**14
WIDE = 64  # this many members fill them alone, and a block would only be a short innermost axis
_ELAPSED = "steps/elapsed"  # the sum of durations, where a step stands for several


class Member(NamedTuple):
    """The whole state of one member. Training on from a copy of it gives the same result."""

    agent_state: Any
    instances: Instance  # [num_envs]
    memory: Any  # [num_envs]
    streams: Streams
    time: Counter64  # steps that each instance has taken
    diverged: Array
    episode_reward: KahanSum  # [num_envs]: of the episodes under way

    @property
    def num_envs(self) -> int:
        return self.instances.length.shape[-1]


class _Playing(NamedTuple):
    """What changes at each step of an instance."""

    instance: Instance
    memory: Any
    earnings: Earnings
    stray: Stray


def init(env: Env, agent: Agent, key: Array, budget: Budget) -> Member:
    """An untrained member."""
    streams = Streams.of(key)
    env = env.draw(streams.problem)
    agent_state = agent.init(streams.init, env, budget)

    def start(start_noise: Any) -> tuple[Instance, Any]:
        return instance.start(env, start_noise), agent.initial_memory(agent_state)

    start_noise = noise.draw(env.reset_noise, streams.start, batch=(budget.num_envs,))
    instances, memory = jax.vmap(start, in_axes=-1, axis_size=budget.num_envs)(start_noise)
    nothing = KahanSum.of(jnp.zeros(budget.num_envs))
    return Member(
        agent_state, instances, memory, streams, Counter64.of(0), jnp.bool(False), nothing
    )


def advance(
    env: Env,
    agent: Agent,
    member: Member,
    stretches: Array,
    width: int = 1,
    data: Transition | None = None,
) -> tuple[Member, Tally, Stray]:
    """Trains for `stretches[i]` rollouts in turn, with a tally for each stretch.

    `width` is how many members the caller runs under `vmap`. It changes only the speed.
    With `data`, the stretches count iterations of learning from it.
    """
    env = env.draw(member.streams.problem)
    strays = Stray.none(env, member.num_envs)
    with matmul_precision(agent.matmul_precision):
        if data is None:
            stretch = functools.partial(_stretch, env, agent, width)
            (member, strays), tally = _until_empty(stretch, (member, strays), stretches)
        else:
            fit = functools.partial(fitting.stretch, env, agent, data)
            member, tally = _until_empty(fit, member, stretches)
    rewards = tally["reward"] if data is None else 0.0
    diverged = member.diverged | ~_all_finite((agent.policy(member.agent_state), rewards))
    stray = jax.tree.map(lambda x: x[jnp.argmax(strays.element)], strays)
    return member._replace(diverged=diverged), tally, stray


def _until_empty(stretch: Any, carry: Any, stretches: Array) -> tuple[Any, Tally]:
    """Like a scan, but it skips the stretches of no rollouts that pad a chunk."""
    stretch = jax.jit(stretch)
    like = jax.eval_shape(stretch, carry, stretches[0])[1]
    tallies = like.replace(sums=jnp.zeros((len(stretches), *like.sums.shape), like.sums.dtype))

    def run(index: Array, both: Any) -> Any:
        carry, tally = stretch(both[0], stretches[index])
        return carry, tally.replace(sums=both[1].sums.at[index].set(tally.sums))

    return jax.lax.fori_loop(0, jnp.count_nonzero(stretches), run, (carry, tallies))


def _stretch(
    env: Env, agent: Agent, width: int, carry: tuple[Member, Stray], rollouts: Array
) -> tuple[tuple[Member, Stray], Tally]:
    member, strays = carry
    num_envs, length = member.num_envs, agent.rollout_length
    draw = functools.partial(_draw_rollout, env, agent, member.streams, num_envs)
    example = jax.eval_shape(draw, member.time)
    words = sum(math.prod(leaf.shape) for leaf in jax.tree.leaves(example))
    block = 1 if width >= WIDE else max(1, BLOCK_WORDS // max(1, words * width))

    @jax.jit  # so that finding its shapes and running it share one trace
    def rollout(learner: Any, rollout_noise: Any) -> tuple[Any, Any]:
        return _rollout(env, agent, *learner, *rollout_noise)

    def run_block(index: Array, carry: Any) -> Any:
        first = jnp.uint32(index * block)
        offsets = (first + jnp.arange(block, dtype=jnp.uint32)) * length
        block_noise = jax.vmap(lambda offset: draw(member.time.plus(offset)))(offsets)

        def run_rollout(position: ArrayLike, carry: Any) -> Any:
            learner, totals = carry
            learner, sums = rollout(learner, jax.tree.map(lambda x: x[position], block_noise))
            return learner, tuple(map(added, totals, sums))

        if block == 1:
            return run_rollout(0, carry)
        return jax.lax.fori_loop(
            0, jnp.minimum(block, rollouts - index * block), run_rollout, carry
        )

    playing = _Playing(member.instances, member.memory, Earnings.none(num_envs), strays)
    learner = member.agent_state, playing
    zeros = tuple(map(no_totals, jax.eval_shape(rollout, learner, example)[1]))
    (agent_state, (instances, memory, earnings, strays)), totals = jax.lax.fori_loop(
        0, -(-rollouts // block), run_block, (learner, zeros)
    )

    sums, agent_metrics = map(values_of, totals)
    elapsed, episodes = sums.pop(_ELAPSED, rollouts * length), sums.pop("episodes")
    returns, episode_reward = earnings.settle(member.episode_reward, episodes > 0)
    own = {"episodes": episodes, "return": returns, "reward": earnings.so_far.value}
    sums = jax.tree.map(stable_sum, joined(sums, own))
    # Each step belongs to an episode that ended or to one still under way.
    ended_length = elapsed - (instances.length - member.instances.length)
    counts = {
        "episode_length": jnp.sum(ended_length, dtype=jnp.float32),
        "steps": jnp.float32(rollouts) * length * num_envs,
    }
    member = member._replace(
        agent_state=agent_state,
        instances=instances,
        memory=memory,
        time=member.time.plus(rollouts * length),
        episode_reward=episode_reward,
    )
    return (member, strays), Tally.of(agent_metrics, sums, counts)


def _draw_rollout(env: Env, agent: Agent, streams: Streams, num_envs: int, time: Counter64) -> Any:
    """The noise of the rollout that begins at `time`: for its `[T]` steps, and for learning."""

    def draw_step(offset: Array) -> Any:
        draw = functools.partial(noise.draw, time=time.plus(offset), batch=(num_envs,))
        return (
            draw(agent.act_noise(env), streams.act),
            draw(env.step_noise, streams.step),
            draw(env.reset_noise, streams.reset),
        )

    step_noise = jax.vmap(draw_step)(jnp.arange(agent.rollout_length, dtype=jnp.uint32))
    return step_noise, noise.draw(agent.learn_noise(env, num_envs), streams.learn, time)


def _rollout(
    env: Env, agent: Agent, agent_state: Any, playing: _Playing, step_noise: Any, learn_noise: Any
) -> tuple[tuple[Any, _Playing], tuple[Metrics, Metrics]]:
    """Returns the agent's state and the instances, then sums for each and the agent's metrics.

    The sums stay `[num_envs]` until the stretch ends, which is cheaper than reducing at each step.
    """

    def step(playing: _Playing, noises: Any) -> tuple[_Playing, Any]:
        current, memory, earnings, stray = playing
        act_noise, env_noise, reset_noise = materialize(noises)
        # Renewed here and not at the ending, so that `learn` sees the memory of the last step.
        first = current.length == 0
        memory = instance.select(first, agent.initial_memory(agent_state), memory)
        observation, mask = env.observe(current.state), env.mask(current.state)
        memory, action = agent.act(agent_state, memory, observation, mask, act_noise)
        current, transition, outcome = instance.step(env, current, materialize(action), env_noise)
        if agent.reads_observations:
            stray = stray.after(env, transition, first)
        own = {"episodes": jnp.float32(transition.ended)}
        if outcome.duration is not None:
            own[_ELAPSED] = jnp.float32(outcome.duration)
        sums = joined(jax.tree.map(jnp.float32, dict(outcome.metrics or {})), own)
        current = instance.select(transition.ended, instance.start(env, reset_noise), current)
        return _Playing(current, memory, earnings.after(transition), stray), (transition, sums)

    playing, (transitions, sums) = jax.lax.scan(
        jax.vmap(step, in_axes=(0, -1)), playing, step_noise, agent.rollout_length
    )
    agent_state, memory, metrics = agent.learn(
        agent_state, playing.memory, transitions, learn_noise
    )
    learner = agent_state, playing._replace(memory=memory)
    return learner, (jax.tree.map(stable_sum, sums), measured(metrics))


def _all_finite(tree: Any) -> Array:
    floats = [x for x in jax.tree.leaves(tree) if jnp.issubdtype(jnp.result_type(x), jnp.floating)]
    return jnp.all(jnp.isfinite(jnp.concatenate([jnp.ravel(x) for x in floats])))
