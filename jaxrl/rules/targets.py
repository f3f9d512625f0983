"""The values that learners move towards.

An ending arrives as a discount: gamma within an episode and at a time limit, 0 at a termination.
No gradient flows through a target.
"""

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxrl.backend import unrolled
from jaxrl.rules.selection import best_value, legal_values


def td_target(reward: ArrayLike, discount: ArrayLike, next_value: ArrayLike) -> Array:
    """r + discount * V(s'). A terminal state's value is not read, so it may be anything."""
    future = jnp.where(discount == 0, 0.0, jnp.multiply(discount, next_value))
    return jax.lax.stop_gradient(future + reward)


def td_error(
    reward: ArrayLike, discount: ArrayLike, next_value: ArrayLike, value: ArrayLike
) -> Array:
    """r + discount * V(s') - V(s), to the precision of the reward and not that of the values.

    A target is rounded like the values, and a learner that subtracts from it stalls
    1 / (1 - discount) roundings short of the truth.
    """
    following = jax.lax.stop_gradient(jnp.where(discount == 0, 0.0, next_value))
    return (following - value) + jax.lax.stop_gradient(reward - (1 - discount) * following)


def q_target(
    reward: ArrayLike, discount: ArrayLike, next_q: Array, next_mask: Array | None = None
) -> Array:
    """r + discount * max_a Q(s', a) over the legal actions. `next_q` is `[actions]`."""
    return td_target(reward, discount, best_value(next_q, next_mask))


def double_q_target(
    reward: ArrayLike,
    discount: ArrayLike,
    next_q: Array,
    selector_q: Array,
    next_mask: Array | None = None,
) -> Array:
    """r + discount * Q(s', argmax_a Q_selector(s', a)). Both sets of values are `[actions]`."""
    best = jnp.argmax(legal_values(selector_q, next_mask))
    return td_target(reward, discount, pick(next_q, best))


def expected_target(
    reward: ArrayLike, discount: ArrayLike, next_q: Array, probabilities: Array
) -> Array:
    """r + discount * sum_a p(a) Q(s', a). Both are `[actions]`."""
    return td_target(reward, discount, expected_value(next_q, probabilities))


def expected_value(q: Array, probabilities: Array) -> Array:
    """sum_a p(a) Q(a). It is taken about a Q(a), since rounded probabilities miss a sum of 1."""
    centre = unrolled.max(jnp.where(probabilities > 0, q, jnp.finfo(jnp.float32).min))
    return centre + unrolled.sum(jnp.where(probabilities > 0, probabilities * (q - centre), 0.0))


def lambda_returns(
    rewards: Array, discounts: Array, next_values: Array, lambda_: ArrayLike
) -> Array:
    """G_t = r_t + discount_t * ((1 - lambda) V(s_t+1) + lambda G_t+1), for `[steps]` of each.

    `lambda_` may be `[steps]` too. Make it 0 where an episode is cut off and, for Watkins's form,
    before an action that is not greedy.
    """

    def earlier(later: Array, step: tuple[Array, ...]) -> tuple[Array, Array]:
        reward, discount, value, share = step
        return (td_target(reward, discount, (1 - share) * value + share * later),) * 2

    steps = rewards, discounts, next_values, jnp.broadcast_to(lambda_, rewards.shape)
    return jax.lax.scan(earlier, next_values[-1], steps, reverse=True)[1]


def n_step_return(rewards: Array, discounts: Array, ended: Array) -> tuple[Array, Array, Array]:
    """Folds `[n]` consecutive steps into one, stopping with the first that ends an episode.

    Returns the discounted sum of rewards, the discount of the value that follows them, and the
    index of the last step used, whose next observation that value belongs to.
    """
    reward, discount, last = rewards[-1], discounts[-1], jnp.int32(len(rewards) - 1)
    for step in reversed(range(len(rewards) - 1)):
        reward = rewards[step] + jnp.where(ended[step], 0.0, discounts[step] * reward)
        discount = discounts[step] * jnp.where(ended[step], 1.0, discount)
        last = jnp.where(ended[step], step, last)
    return reward, discount, last


def pick(q: Array, action: Array) -> Array:
    """`q[action]` as a masked sum, whose gradient needs no scatter."""
    return unrolled.sum(jnp.where(jnp.arange(len(q)) == action, q, 0.0))
