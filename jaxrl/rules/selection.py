"""Action probabilities from values, and an action from probabilities.

Values, probabilities and masks are `[actions]`. A mask of None means that every action is legal.
"""

import chex
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike


def legal_values(q: Array, mask: Array | None) -> Array:
    """The values, with minus infinity for illegal actions."""
    chex.assert_rank(q, 1)  # a batch would silently share one maximum
    return q if mask is None else jnp.where(mask, q, -jnp.inf)


def uniform(actions: int, mask: Array | None) -> Array:
    """An equal chance for each legal action."""
    return jnp.full(actions, 1 / actions) if mask is None else mask / jnp.sum(mask)


def greedy(q: Array, mask: Array | None) -> Array:
    """An equal chance for each legal action of the highest value."""
    q = legal_values(q, mask)
    return uniform(len(q), q == jnp.max(q))


def epsilon_greedy(q: Array, mask: Array | None, epsilon: ArrayLike) -> Array:
    """Uniform with chance `epsilon`, the greedy actions included, and greedy otherwise."""
    return epsilon * uniform(len(q), mask) + (1 - epsilon) * greedy(q, mask)


def sample(probabilities: Array, noise: Array) -> Array:
    """The action that a uniform draw from [0, 1) selects; never one of probability 0."""
    # A parallel cumsum may round a sum upwards where it adds 0, hence the `where`.
    cumulative = jnp.where(probabilities > 0, jnp.cumsum(probabilities), 0.0)
    return jnp.argmax(cumulative > noise * jnp.max(cumulative)).astype(jnp.int32)
