"""The inner loop of one member: step each instance, learn from the steps, and repeat."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jaxrl.backend import loops, materialize
from jaxrl.core import Agent, Env, Metrics, noise
from jaxrl.core.counter import Counter64
from jaxrl.core.summation import stable_sum
from jaxrl.engine.member import instance, metrics
from jaxrl.engine.member.instance import Instance
from jaxrl.engine.member.metrics import EpisodeReturns
from jaxrl.engine.member.observations import InvalidObservation
from jaxrl.engine.member.starts import Starter, Supply
from jaxrl.engine.member.streams import Streams

ELAPSED = "steps/elapsed"  # The sum of the durations, where one step stands for several.


class Actor(NamedTuple):
    """What changes at each step of an instance."""

    instance: Instance
    memory: Any
    returns: EpisodeReturns
    invalid: InvalidObservation


class Learner(NamedTuple):
    """What changes in a rollout: the agent's state, and the `[num_envs]` actors and supply."""

    agent_state: Any
    actors: Actor
    supply: Supply


def run(
    env: Env,
    agent: Agent,
    streams: Streams,
    starter: Starter,
    time: Counter64,
    learner: Learner,
    rollouts: Array,
    width: int,
) -> tuple[Learner, Metrics, Metrics]:
    """Runs some rollouts, in blocks whose noise is drawn together.

    Args:
        env: The environment.
        agent: The agent.
        streams: The member's keys.
        starter: Starts the episodes.
        time: The number of steps that each instance has taken.
        learner: The state so far.
        rollouts: The number of rollouts.
        width: How many members the caller runs under `vmap`. It changes only the speed.

    Returns:
        The new state, the `[num_envs]` sums of the environment's metrics, and those of the agent's.
    """
    num_envs, length = len(learner.actors.instance.length), agent.rollout_length
    # These are jitted so that finding their shapes and running them share one trace.
    draw = jax.jit(functools.partial(_draw_noise, env, agent, streams, num_envs))
    rollout = jax.jit(functools.partial(_rollout, env, agent, starter))
    example = jax.eval_shape(draw, time)
    unrolled = loops.unrolled_passes(rollout, learner, *example) if length == 1 else 1
    stock = jax.eval_shape(lambda: starter.stocked(learner.supply, length).stock)
    size = unrolled if unrolled > 1 else loops.block_size((example, stock), width)

    def run_block(index: Array, carry: Any, whole: bool = False) -> Any:
        offsets = (jnp.uint32(index * size) + jnp.arange(size, dtype=jnp.uint32)) * length
        block = jax.vmap(lambda offset: draw(time.plus(offset)))(offsets)

        def run_rollout(position: Any, carry: Any) -> Any:
            learner, sums = rollout(carry[0], *jax.tree.map(lambda x: x[position], block))
            return learner, tuple(map(metrics.accumulate, carry[1], sums))

        before, totals = carry
        carry = before._replace(supply=starter.stocked(before.supply, size * length)), totals
        if whole or size == 1:
            for position in range(size):
                carry = run_rollout(position, carry)
        else:
            count = jnp.minimum(size, rollouts - index * size)
            is_main_loop = length == 1 and unrolled == 1  # Only there does packing pay.
            carry = loops.repeat(0, count, run_rollout, carry, packed=is_main_loop)
        after, totals = carry
        return after._replace(supply=starter.unstocked(before.supply, after.supply)), totals

    zeros = map(metrics.zero_totals, jax.eval_shape(rollout, learner, *example)[1])
    carry = learner, tuple(zeros)
    done = rollouts // size if unrolled > 1 else 0
    if unrolled > 1:  # The whole blocks are unrolled, and the loop below takes the remainder.
        carry = loops.repeat(0, done, functools.partial(run_block, whole=True), carry)
    learner, (of_env, of_agent) = loops.repeat(done, -(-rollouts // size), run_block, carry)
    return learner, metrics.read_totals(of_env), metrics.read_totals(of_agent)


def _rollout(
    env: Env, agent: Agent, starter: Starter, learner: Learner, step_noise: Any, learn_noise: Any
) -> tuple[Learner, tuple[Metrics, Metrics]]:
    """Steps each instance `rollout_length` times, and learns from the transitions.

    The instances' sums stay `[num_envs]` until the segment ends, which is cheaper than reducing
    them at each step.
    """

    def step_all(carry: tuple[Actor, Supply], noises: Any) -> tuple[tuple[Actor, Supply], Any]:
        step = functools.partial(_step, env, agent, learner.agent_state)
        actors, transitions, sums = jax.vmap(step, in_axes=(0, -1))(carry[0], noises)
        instances, supply = starter.restart(actors.instance, carry[1], transitions.ended)
        return (actors._replace(instance=instances), supply), (transitions, sums)

    (actors, supply), (transitions, sums) = jax.lax.scan(
        step_all, (learner.actors, learner.supply), step_noise, agent.rollout_length
    )
    state, memory, learned = agent.learn(
        learner.agent_state, actors.memory, transitions, learn_noise
    )
    learner = Learner(state, actors._replace(memory=memory), supply)
    return learner, (jax.tree.map(stable_sum, sums), metrics.with_counts(learned))


def _step(env: Env, agent: Agent, agent_state: Any, actor: Actor, noises: Any) -> Any:
    """Takes one step of one instance, and returns the actor, the transition and its metrics."""
    current, memory, returns, invalid = actor
    act_noise, env_noise = materialize(noises)
    # Memory is renewed here and not at the ending, so that `learn` sees that of the last step.
    first = current.length == 0
    memory = optax.tree.where(first, agent.initial_memory(agent_state), memory)
    observation, mask = env.observe(current.state), env.mask(current.state)
    memory, action = agent.act(agent_state, memory, observation, mask, act_noise)
    current, transition, outcome = instance.step(env, current, materialize(action), env_noise)
    if agent.reads_observations:
        invalid = invalid.update(env, transition, first)
    own = {} if outcome.duration is None else {ELAPSED: jnp.float32(outcome.duration)}
    sums = metrics.merge(jax.tree.map(jnp.float32, dict(outcome.metrics or {})), own)
    return Actor(current, memory, returns.add(transition), invalid), transition, sums


def _draw_noise(env: Env, agent: Agent, streams: Streams, num_envs: int, time: Counter64) -> Any:
    """Draws the noise of the rollout that begins at `time`, for its steps and for learning."""

    def draw_step(offset: Array) -> Any:
        draw = functools.partial(noise.draw_packed, time=time.plus(offset), batch=(num_envs,))
        return draw(agent.act_noise(env), streams.act), draw(env.step_noise, streams.step)

    step_noise = jax.vmap(draw_step)(jnp.arange(agent.rollout_length, dtype=jnp.uint32))
    return step_noise, noise.draw_packed(agent.learn_noise(env, num_envs), streams.learn, time)
