"""Action probabilities from values. `jaxrl.noise.sample` draws an action from them.

Values, probabilities and masks are `[actions]`. A mask of None means that every action is legal.
"""

import chex
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxrl.backend import unrolled


def legal_values(q: Array, mask: Array | None) -> Array:
    """The values, with minus infinity for illegal actions."""
    chex.assert_rank(q, 1)  # a batch would silently share one maximum
    return q if mask is None else jnp.where(mask, q, -jnp.inf)


def best_value(q: Array, mask: Array | None) -> Array:
    """The highest value of a legal action."""
    return unrolled.max(legal_values(q, mask))


def uniform(actions: int, mask: Array | None) -> Array:
    """An equal chance for each legal action."""
    return jnp.full(actions, 1 / actions) if mask is None else mask / unrolled.sum(mask)


def greedy(q: Array, mask: Array | None) -> Array:
    """An equal chance for each legal action of the highest value."""
    values, best = legal_values(q, mask), best_value(q, mask)
    return jnp.float32(values == best) / unrolled.count(values, best)


def epsilon_greedy(q: Array, mask: Array | None, epsilon: ArrayLike) -> Array:
    """Uniform with chance `epsilon`, the greedy actions included, and greedy otherwise."""
    return epsilon * uniform(len(q), mask) + (1 - epsilon) * greedy(q, mask)


def boltzmann(q: Array, mask: Array | None, temperature: ArrayLike) -> Array:
    """Chances in proportion to exp(Q / temperature); greedy at a temperature of 0."""
    shortfall = legal_values(q, mask) - best_value(q, mask)
    weights = jnp.where(shortfall == 0, 1.0, jnp.exp(shortfall / temperature))
    return weights / unrolled.sum(weights)


def exploration_fraction(q: Array, mask: Array | None, chances: Array, action: Array) -> Array:
    """The share of an action's chance that is due to exploring.

    That is all of it, but for a greedy action, which owes as much as the runner-up has.
    """
    others = jnp.where(greedy(q, mask) > 0, 0.0, chances)
    return jnp.minimum(unrolled.max(others) / chances[action], 1)


def upper_bounds(means: Array, visits: Array, confidence: ArrayLike) -> Array:
    """UCB's scores, mean + confidence * sqrt(ln t / visits); infinite for an untried arm."""
    visits = jnp.float32(visits)
    bonus = jnp.sqrt(jnp.log(unrolled.sum(visits)) / visits)
    return jnp.where(visits > 0, means + confidence * bonus, jnp.inf)
