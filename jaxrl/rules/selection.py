"""Action probabilities from action values. `jaxrl.noise.sample` samples an action from them."""

import chex
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxrl.backend import unrolled


def legal_values(q: Array, mask: Array | None) -> Array:
    """Replaces the values of illegal actions with minus infinity.

    Args:
        q: The action values, `[actions]`.
        mask: The legal actions, `bool[actions]`, or None if all are legal.

    Returns:
        The masked values, `[actions]`.
    """
    chex.assert_rank(q, 1)  # a batch would silently share one maximum
    chex.assert_equal_shape([q, q if mask is None else mask])
    return q if mask is None else jnp.where(mask, q, -jnp.inf)


def best_value(q: Array, mask: Array | None) -> Array:
    """Computes the highest value of a legal action.

    Args:
        q: The action values, `[actions]`.
        mask: The legal actions, `bool[actions]`, or None if all are legal.

    Returns:
        A scalar, which is minus infinity if no action is legal.
    """
    return unrolled.max(legal_values(q, mask))


def uniform(actions: int, mask: Array | None) -> Array:
    """Gives every legal action the same probability.

    Args:
        actions: The number of actions.
        mask: The legal actions, `bool[actions]`, or None if all are legal.

    Returns:
        The probabilities, `[actions]`.
    """
    if mask is not None:
        chex.assert_shape(mask, (actions,))
    return jnp.full(actions, 1 / actions) if mask is None else mask / unrolled.sum(mask)


def greedy(q: Array, mask: Array | None) -> Array:
    """Divides all probability equally among the legal actions of the highest value.

    Args:
        q: The action values, `[actions]`.
        mask: The legal actions, `bool[actions]`, or None if all are legal.

    Returns:
        The probabilities, `[actions]`.
    """
    values, best = legal_values(q, mask), best_value(q, mask)
    ties = unrolled.count(values, best)
    return unrolled.map(lambda value: jnp.float32(value == best) / ties, values)


def epsilon_greedy(q: Array, mask: Array | None, epsilon: ArrayLike) -> Array:
    """Mixes the uniform distribution over the legal actions with the greedy one.

    Args:
        q: The action values, `[actions]`.
        mask: The legal actions, `bool[actions]`, or None if all are legal.
        epsilon: The scalar probability of a uniformly random action, which may be a greedy one.

    Returns:
        The probabilities, `[actions]`.
    """
    chex.assert_rank([q, epsilon], [1, 0])
    parts = uniform(len(q), mask), greedy(q, mask)
    return unrolled.map(lambda random, best: epsilon * random + (1 - epsilon) * best, *parts)


def boltzmann(q: Array, mask: Array | None, temperature: ArrayLike) -> Array:
    """Gives each legal action a probability proportional to `exp(q / temperature)`.

    Args:
        q: The action values, `[actions]`.
        mask: The legal actions, `bool[actions]`, or None if all are legal.
        temperature: A scalar. At 0 the distribution is the greedy one.

    Returns:
        The probabilities, `[actions]`.
    """
    chex.assert_rank(temperature, 0)
    shortfall = legal_values(q, mask) - best_value(q, mask)
    weights = jnp.where(shortfall == 0, 1.0, jnp.exp(shortfall / temperature))
    return weights / unrolled.sum(weights)


def exploration_fraction(
    q: Array, mask: Array | None, probabilities: Array, action: Array
) -> Array:
    """Computes the fraction of an action's probability that is due to exploration.

    The fraction is 1 for an action that is not greedy. For a greedy action, the part due to
    exploration is taken to be the highest probability of any action that is not greedy.

    Args:
        q: The action values, `[actions]`.
        mask: The legal actions, `bool[actions]`, or None if all are legal.
        probabilities: The probabilities of the behavior policy, `[actions]`.
        action: The action that was sampled from them, a scalar.

    Returns:
        A scalar from 0 to 1.
    """
    chex.assert_shape([probabilities, action], [q.shape, ()])
    others = jnp.where(greedy(q, mask) > 0, 0.0, probabilities)
    return jnp.minimum(unrolled.max(others) / probabilities[action], 1)


def upper_bounds(means: Array, visits: Array, confidence: ArrayLike) -> Array:
    """Computes the upper confidence bounds of UCB, `mean + confidence * sqrt(ln t / visits)`.

    Args:
        means: The estimated mean reward of each arm, `[actions]`.
        visits: The number of pulls of each arm, `[actions]`. Their sum is t.
        confidence: The scalar weight of the exploration bonus.

    Returns:
        The bounds, `[actions]`. That of an untried arm is infinite.
    """
    chex.assert_shape([means, visits, confidence], [(None,), means.shape, ()])
    visits = jnp.float32(visits)
    bonus = jnp.sqrt(jnp.log(unrolled.sum(visits)) / visits)
    return jnp.where(visits > 0, means + confidence * bonus, jnp.inf)
