"""The targets that value estimates are updated towards.

The end of an episode is expressed by the discount, which is gamma within an episode and at a time
limit, and 0 at a termination. No gradient flows through a target.
"""

from typing import Any

import chex
import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxrl.backend import unrolled
from jaxrl.rules.selection import best_value, legal_values


def td_target(reward: ArrayLike, discount: ArrayLike, next_value: ArrayLike) -> Array:
    """Computes the one-step TD target, `reward + discount * next_value`.

    This rule is elementwise: each argument is a scalar or has the one shape that the others have.

    Args:
        reward: The reward.
        discount: The discount, usually `gamma * transition.discount`.
        next_value: The value of the next state. It is ignored where `discount` is 0, so the value
            of a terminal state may be anything, even NaN.

    Returns:
        The target, through which no gradient flows.
    """
    _assert_elementwise(reward, discount, next_value)
    future = jnp.where(discount == 0, 0.0, jnp.multiply(discount, next_value))
    return jax.lax.stop_gradient(future + reward)


def td_error(
    reward: ArrayLike, discount: ArrayLike, next_value: ArrayLike, value: ArrayLike
) -> Array:
    """Computes the one-step TD error, `reward + discount * next_value - value`.

    The result has the precision of the reward, not that of the values. In contrast, a target is
    rounded like the values, so a learner that subtracts `value` from it stalls `1 / (1 - discount)`
    rounding errors short of the true value.

    This rule is elementwise: each argument is a scalar or has the one shape that the others have.

    Args:
        reward: The reward.
        discount: The discount, usually `gamma * transition.discount`.
        next_value: The value of the next state. It is ignored where `discount` is 0.
        value: The current estimate.

    Returns:
        The error. A gradient flows only through `value`.
    """
    _assert_elementwise(reward, discount, next_value, value)
    bootstrap = jax.lax.stop_gradient(jnp.where(discount == 0, 0.0, next_value))
    return (bootstrap - value) + jax.lax.stop_gradient(reward - (1 - discount) * bootstrap)


def q_target(
    reward: ArrayLike, discount: ArrayLike, next_q: Array, next_mask: Array | None = None
) -> Array:
    """Computes the Q-learning target, `reward + discount * max_a Q(s', a)`.

    Args:
        reward: The reward, a scalar.
        discount: The discount, a scalar, usually `gamma * transition.discount`.
        next_q: The action values of the next state, `[actions]`.
        next_mask: Its legal actions, `bool[actions]`, or None if all are legal.

    Returns:
        The scalar target, through which no gradient flows.
    """
    chex.assert_rank([reward, discount], 0)
    return td_target(reward, discount, best_value(next_q, next_mask))


def double_q_target(
    reward: ArrayLike,
    discount: ArrayLike,
    next_q: Array,
    selector_q: Array,
    next_mask: Array | None = None,
) -> Array:
    """Computes the Double Q-learning target, `reward + discount * Q(s', argmax_a Q'(s', a))`.

    Args:
        reward: The reward, a scalar.
        discount: The discount, a scalar, usually `gamma * transition.discount`.
        next_q: The values Q that evaluate the next action, `[actions]`. In Double DQN they come
            from the target network.
        selector_q: The values Q' that select the next action, `[actions]`. In Double DQN they come
            from the online network.
        next_mask: The legal actions of the next state, `bool[actions]`, or None if all are legal.

    Returns:
        The scalar target, through which no gradient flows.
    """
    chex.assert_shape([reward, discount, selector_q], [(), (), next_q.shape])
    best = unrolled.argmax(legal_values(selector_q, next_mask))
    return td_target(reward, discount, pick(next_q, best))


def expected_target(
    reward: ArrayLike, discount: ArrayLike, next_q: Array, probabilities: Array
) -> Array:
    """Computes the Expected SARSA target, `reward + discount * sum_a p(a) Q(s', a)`.

    Args:
        reward: The reward, a scalar.
        discount: The discount, a scalar, usually `gamma * transition.discount`.
        next_q: The action values of the next state, `[actions]`.
        probabilities: The target policy's probabilities in the next state, `[actions]`.

    Returns:
        The scalar target, through which no gradient flows.
    """
    chex.assert_rank([reward, discount], 0)
    return td_target(reward, discount, expected_value(next_q, probabilities))


def expected_value(q: Array, probabilities: Array) -> Array:
    """Computes the expected action value, `sum_a p(a) Q(a)`.

    The sum is centered on one of the values, because rounded probabilities do not sum to exactly 1.

    Args:
        q: The action values, `[actions]`. Those of probability 0 are ignored.
        probabilities: The probability of each action, `[actions]`.

    Returns:
        A scalar.
    """
    chex.assert_shape([q, probabilities], [(None,), q.shape])
    center = unrolled.max(jnp.where(probabilities > 0, q, jnp.finfo(jnp.float32).min))
    return center + unrolled.sum(jnp.where(probabilities > 0, probabilities * (q - center), 0.0))


def lambda_returns(
    rewards: Array, discounts: Array, next_values: Array, lambda_: ArrayLike
) -> Array:
    """Computes the lambda-returns of a trajectory.

    They are `G[t] = r[t] + discount[t] * ((1 - lambda) * V(s[t+1]) + lambda * G[t+1])`. The last
    step bootstraps entirely from its next value.

    Args:
        rewards: The rewards, `[steps]`.
        discounts: The discounts, `[steps]`.
        next_values: The value of the state after each step, `[steps]`.
        lambda_: A scalar or `[steps]`. Set it to 0 where an episode is truncated and, for Watkins's
            Q(lambda), before an action that is not greedy.

    Returns:
        The returns, `[steps]`, through which no gradient flows.
    """
    chex.assert_shape([rewards, discounts, next_values], (len(rewards),))
    _assert_elementwise(rewards, lambda_)

    def earlier(later: Array, step: tuple[Array, ...]) -> tuple[Array, Array]:
        reward, discount, value, weight = step
        return (td_target(reward, discount, (1 - weight) * value + weight * later),) * 2

    steps = rewards, discounts, next_values, jnp.broadcast_to(lambda_, rewards.shape)
    return jax.lax.scan(earlier, next_values[-1], steps, reverse=True)[1]


def n_step_return(rewards: Array, discounts: Array, ended: Array) -> tuple[Array, Array, Array]:
    """Combines consecutive steps into one, up to and including the first that ends an episode.

    Args:
        rewards: The rewards, `[n]`.
        discounts: The discounts, `[n]`.
        ended: Whether each step terminated or truncated its episode, `bool[n]`.

    Returns:
        Three scalars, which are the discounted sum of the rewards, the discount of the value that
            follows them, and the index of the last step used. That value belongs to this step's
            next observation.
    """
    chex.assert_shape([rewards, discounts, ended], (len(rewards),))
    reward, discount, last = rewards[-1], discounts[-1], jnp.int32(len(rewards) - 1)
    for step in reversed(range(len(rewards) - 1)):
        reward = rewards[step] + jnp.where(ended[step], 0.0, discounts[step] * reward)
        discount = discounts[step] * jnp.where(ended[step], 1.0, discount)
        last = jnp.where(ended[step], step, last)
    return reward, discount, last


def pick(q: Array, action: Array) -> Array:
    """Selects `q[action]` by a masked sum, whose gradient needs no scatter.

    Args:
        q: The action values, `[actions]`.
        action: An integer scalar.

    Returns:
        The value of that action.
    """
    chex.assert_rank([q, action], [1, 0])
    return unrolled.sum(jnp.where(jnp.arange(len(q)) == action, q, 0.0))


def _assert_elementwise(*arguments: Any) -> None:
    """Asserts that the arguments that are not scalars all have the same shape."""
    if arrays := [x for x in arguments if jnp.ndim(x)]:
        chex.assert_equal_shape(arrays)
