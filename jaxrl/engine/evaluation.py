"""Evaluating a policy on a fixed number of fresh episodes."""

import functools
from typing import Any, Literal

import jax
import jax.numpy as jnp
import optax
from jax import Array
from jax.typing import ArrayLike

from jaxrl.backend import matmul_precision
from jaxrl.core import Env, Fields, Metrics, Policy, Score, field, noise
from jaxrl.core.counter import Counter64
from jaxrl.core.summation import KahanSum, stable_mean
from jaxrl.engine.member import instance
from jaxrl.engine.member.streams import Streams, member_key

EPISODES_AT_ONCE = 128


class Evaluation(Fields):
    """How each member's final greedy policy is evaluated."""

    episodes: int = field(
        100, ge=1, le=1_000_000, help="Evaluation episodes for each member, if there is no model."
    )
    gamma: float | None = field(
        None,
        ge=0,
        le=1,
        help="Discount for evaluation. By default the largest agent.gamma; 0 for bandits.",
    )
    rank_by: Score | None = field(
        None, help="Score that points are ranked by. By default the environment's own."
    )
    better: Literal["longer", "shorter"] | None = field(
        None, help="Which episode_length is better. Needed unless the environment says."
    )
    baseline: bool = field(True, help="Also evaluate the random agent, as a baseline.")
    every: int | None = field(
        None,
        ge=0,
        help="Also evaluate at every nth curve point; 0 never. By default only with a model.",
    )


def mean_scores(env: Env, policy: Policy, key: Array, episodes: int, gamma: ArrayLike) -> Metrics:
    """Returns the mean `return`, `discounted_return` and `episode_length`.

    Each episode has an instance to itself and runs to its end. Taking the first episodes to
    end among instances that reset would favour short ones. An environment without a time limit
    has no episodes, and gives an empty result.
    """
    run_round = functools.partial(evaluate_round, env, policy, key, episodes, gamma)
    scores = jax.lax.map(run_round, jnp.arange(rounds_for(episodes)))
    return {name: stable_mean(values.ravel()[:episodes]) for name, values in scores.items()}


def rounds_for(episodes: int) -> int:
    """Returns the number of rounds that this many episodes are split into."""
    return -(-episodes // EPISODES_AT_ONCE)


@matmul_precision("float32")
def evaluate_round(
    env: Env, policy: Policy, key: Array, episodes: int, gamma: ArrayLike, index: Array
) -> Metrics:
    """Returns the scores of each episode of round `index`. The last may have more than needed."""
    if (env := env.for_evaluation()).step_limit is None:
        return {}
    rounds = rounds_for(episodes)
    start_key, step_key = noise.draw(noise.Key((rounds, 2)), key)[index]
    count = -(-episodes // rounds)

    def step(episode: Any, noises: Any) -> Any:
        current, total, discounted, weight, running = episode
        action = policy(env.observe(current.state), env.mask(current.state), noises[0])
        current, transition, outcome = instance.step(env, current, action, noises[1])
        reward, discount = transition.reward, gamma
        if outcome.rewards is not None:
            # Only the difference is added, so that a wrapper's changes to the reward still count.
            reward += jnp.polyval(outcome.rewards[::-1], jnp.float32(gamma)) - outcome.rewards.sum()
            discount = jnp.float32(gamma) ** outcome.duration
        total, discounted = total.plus(transition.reward), discounted.plus(weight * reward)
        stepped = current, total, discounted, weight * discount, ~transition.ended
        return optax.tree.where(running, stepped, episode)

    def step_all(carry: tuple[Counter64, Any]) -> tuple[Counter64, Any]:
        time, batch = carry
        noises = noise.draw((noise.Key(), env.step_noise), step_key, time, (count,))
        return time.plus(1), jax.vmap(step, in_axes=(0, -1))(batch, noises)

    zero, instances = KahanSum.of(jnp.zeros(count)), instance.start_batch(env, start_key, count)
    batch = instances, zero, zero, jnp.ones(count, jnp.float32), jnp.ones(count, bool)
    _, (ended, total, discounted, _, _) = jax.lax.while_loop(
        lambda carry: jnp.any(carry[1][-1]), step_all, (Counter64.of(0), batch)
    )
    return {
        "return": total.value,
        "discounted_return": discounted.value,
        "episode_length": ended.length.astype(jnp.float32),
    }


@jax.jit(static_argnames="episodes")
def evaluate_members(
    env: Env, policies: Policy, seed: ArrayLike, indices: Array, episodes: int, gamma: ArrayLike
) -> Metrics:
    """Returns the mean scores of stacked policies, each on the episodes of its seed index."""

    def evaluate_one(member: Any) -> Metrics:
        streams = Streams.of(member_key(seed, member[1]))
        problem = env.draw(streams.problem)
        return mean_scores(problem, member[0], streams.evaluation, episodes, gamma)

    return jax.lax.map(evaluate_one, (policies, indices))
