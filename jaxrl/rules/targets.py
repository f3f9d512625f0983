"""The values that learners move towards.

An ending arrives as a discount: gamma within an episode and at a time limit, 0 at a termination.
No gradient flows through a target.
"""

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxrl.rules.selection import legal_values


def td_target(reward: ArrayLike, discount: ArrayLike, next_value: ArrayLike) -> Array:
    """r + discount * V(s'). A terminal state's value is not read, so it may be anything."""
    future = jnp.where(discount == 0, 0.0, jnp.multiply(discount, next_value))
    return jax.lax.stop_gradient(future + reward)


def q_target(
    reward: ArrayLike, discount: ArrayLike, next_q: Array, next_mask: Array | None = None
) -> Array:
    """r + discount * max_a Q(s', a) over the legal actions. `next_q` is `[actions]`."""
    return td_target(reward, discount, jnp.max(legal_values(next_q, next_mask)))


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
    return jnp.sum(jnp.where(jnp.arange(len(q)) == action, q, 0.0))
