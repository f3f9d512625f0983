"""Playing a policy for a fixed number of fresh episodes."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxrl.core import Env, Fields, Metrics, Policy, Score, field, noise
from jaxrl.core.backend import multiplying_in
from jaxrl.core.count import Count
from jaxrl.engine import instance
from jaxrl.engine.streams import Streams, member_key

EPISODES_AT_ONCE = 128


class Evaluation(Fields):
    """How each member's final greedy policy is graded."""

    episodes: int = field(
        100, ge=1, le=1_000_000, help="Fresh episodes for each member, if there is no model."
    )
    gamma: float | None = field(
        None,
        ge=0,
        le=1,
        help="Discount for grading. By default the largest agent.gamma; 0 for bandits.",
    )
    rank_by: Score | None = field(None, help="The score. By default the environment's own.")
    baseline: bool = field(True, help="Also grade the random agent, to compare with.")
    every: int | None = field(
        None,
        ge=0,
        help="Also grade at every nth point of the curves; 0 never. By default with a model.",
    )


@multiplying_in("float32")
def play(env: Env, policy: Policy, key: Array, episodes: int, gamma: ArrayLike) -> Metrics:
    """The mean `return`, `discounted_return` and `episode_length`.

    Each episode has an instance to itself and is played to its end. Taking the first episodes to
    end among instances that reset would favour short ones. An environment without a time limit
    has no episodes, and gives an empty result.
    """
    if (env := env.for_evaluation()).step_limit is None:
        return {}
    rounds = -(-episodes // EPISODES_AT_ONCE)
    width = -(-episodes // rounds)
    keys = noise.draw(noise.Key((rounds, 2)), key)
    results = jax.lax.map(lambda pair: _play(env, policy, pair, width, gamma), keys)
    return {name: jnp.mean(values.ravel()[:episodes]) for name, values in results.items()}


@jax.jit(static_argnames="episodes")
def play_members(
    env: Env, policies: Policy, seed: ArrayLike, indices: Array, episodes: int, gamma: ArrayLike
) -> Metrics:
    """Plays stacked policies, each in the problem and with the episodes of its seed index."""

    def play_one(member: Any) -> Metrics:
        streams = Streams.of(member_key(seed, member[1]))
        return play(env.draw(streams.problem), member[0], streams.evaluation, episodes, gamma)

    return jax.lax.map(play_one, (policies, indices))


def _play(env: Env, policy: Policy, keys: Array, episodes: int, gamma: ArrayLike) -> Metrics:
    start_key, key = keys

    def step(episode: Any, noises: Any) -> Any:
        current, discounted, weight, playing = episode
        action = policy(env.observe(current.state), env.mask(current.state), noises[0])
        current, transition, outcome = instance.step(env, current, action, noises[1])
        reward, discount = transition.reward, gamma
        if outcome.rewards is not None:
            # As a difference, so that what a wrapper has since made of the reward still counts.
            reward += jnp.polyval(outcome.rewards[::-1], jnp.float32(gamma)) - outcome.rewards.sum()
            discount = jnp.float32(gamma) ** outcome.duration
        stepped = current, discounted + weight * reward, weight * discount, ~transition.ended
        return instance.select(playing, stepped, episode)

    def step_all(carry: tuple[Count, Any]) -> tuple[Count, Any]:
        time, batch = carry
        noises = noise.draw((noise.Key(), env.step_noise), key, time, (episodes,))
        return time.plus(1), jax.vmap(step, in_axes=(0, -1))(batch, noises)

    def start(start_noise: Any) -> Any:
        return instance.start(env, start_noise), jnp.float32(0), jnp.float32(1), jnp.bool(True)

    start_noise = noise.draw(env.reset_noise, start_key, batch=(episodes,))
    batch = jax.vmap(start, in_axes=-1, axis_size=episodes)(start_noise)
    _, (ended, discounted, _, _) = jax.lax.while_loop(
        lambda carry: jnp.any(carry[1][-1]), step_all, (Count.of(0), batch)
    )
    return {
        "return": ended.total_reward,
        "discounted_return": discounted,
        "episode_length": ended.length.astype(jnp.float32),
    }
