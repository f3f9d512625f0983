"""Playing a policy for a fixed number of fresh episodes."""

from typing import Any, Literal

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxrl.backend import matmul_precision
from jaxrl.core import Env, Fields, Metrics, Policy, Score, field, noise, summation
from jaxrl.core.counter import Counter64
from jaxrl.core.summation import KahanSum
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
    better: Literal["longer", "shorter"] | None = field(
        None, help="Which episode_length wins. Needed unless the environment says."
    )
    baseline: bool = field(True, help="Also grade the random agent, to compare with.")
    every: int | None = field(
        None,
        ge=0,
        help="Also grade at every nth point of the curves; 0 never. By default with a model.",
    )


def play(env: Env, policy: Policy, key: Array, episodes: int, gamma: ArrayLike) -> Metrics:
    """The mean `return`, `discounted_return` and `episode_length`.

    Each episode has an instance to itself and is played to its end. Taking the first episodes to
    end among instances that reset would favour short ones. An environment without a time limit
    has no episodes, and gives an empty result.
    """
    results = jax.lax.map(
        lambda index: play_round(env, policy, key, episodes, gamma, index),
        jnp.arange(rounds_for(episodes)),
    )
    return {
        name: summation.stable_mean(values.ravel()[:episodes]) for name, values in results.items()
    }


def rounds_for(episodes: int) -> int:
    return -(-episodes // EPISODES_AT_ONCE)


@matmul_precision("float32")
def play_round(
    env: Env, policy: Policy, key: Array, episodes: int, gamma: ArrayLike, index: Array
) -> Metrics:
    """The results of each episode of one round. The last round may play more than are needed."""
    if (env := env.for_evaluation()).step_limit is None:
        return {}
    rounds = rounds_for(episodes)
    keys = noise.draw(noise.Key((rounds, 2)), key)[index]
    return _play(env, policy, keys, -(-episodes // rounds), gamma)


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
        current, total, discounted, weight, playing = episode
        action = policy(env.observe(current.state), env.mask(current.state), noises[0])
        current, transition, outcome = instance.step(env, current, action, noises[1])
        reward, discount = transition.reward, gamma
        if outcome.rewards is not None:
            # As a difference, so that what a wrapper has since made of the reward still counts.
            reward += jnp.polyval(outcome.rewards[::-1], jnp.float32(gamma)) - outcome.rewards.sum()
            discount = jnp.float32(gamma) ** outcome.duration
        total, discounted = total.plus(transition.reward), discounted.plus(weight * reward)
        stepped = current, total, discounted, weight * discount, ~transition.ended
        return instance.select(playing, stepped, episode)

    def step_all(carry: tuple[Counter64, Any]) -> tuple[Counter64, Any]:
        time, batch = carry
        noises = noise.draw((noise.Key(), env.step_noise), key, time, (episodes,))
        return time.plus(1), jax.vmap(step, in_axes=(0, -1))(batch, noises)

    def start(start_noise: Any) -> Any:
        zero = KahanSum.of(0.0)
        return instance.start(env, start_noise), zero, zero, jnp.float32(1), jnp.bool(True)

    start_noise = noise.draw(env.reset_noise, start_key, batch=(episodes,))
    batch = jax.vmap(start, in_axes=-1, axis_size=episodes)(start_noise)
    _, (ended, total, discounted, _, _) = jax.lax.while_loop(
        lambda carry: jnp.any(carry[1][-1]), step_all, (Counter64.of(0), batch)
    )
    return {
        "return": total.value,
        "discounted_return": discounted.value,
        "episode_length": ended.length.astype(jnp.float32),
    }
