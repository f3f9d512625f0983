"""Sums in float32 that keep small terms, however many there are and wherever they lie.

A plain float32 sum stops moving once its terms are below 2**-24 of it, and is biased long before.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike


class KahanSum(NamedTuple):
    """A running sum with Kahan's compensation."""

    value: Array
    residue: Array  # what rounding has taken from `value`, which the next term gives back

    @classmethod
    def of(cls, value: ArrayLike) -> "KahanSum":
        return cls(jnp.float32(value), jnp.zeros_like(value, jnp.float32))

    def plus(self, term: ArrayLike) -> "KahanSum":
        term = jnp.float32(self.residue + term)
        value = self.value + term
        return KahanSum(value, (self.value - value) + term)


def stable_sum(terms: Array) -> Array:
    """The sum over the first axis. The offset that the terms share is taken out before adding."""
    if len(terms) == 1:
        return terms[0]
    offset, rest = _split(terms)
    return len(terms) * offset + rest


def stable_mean(terms: Array) -> Array:
    """The mean over the first axis, likewise."""
    offset, rest = _split(terms)
    return offset + rest / len(terms)


def _split(terms: Array) -> tuple[Array, Array]:
    offset = jnp.clip(0, terms.min(axis=0), terms.max(axis=0))  # so that no term grows
    return offset, jnp.sum(terms - offset[None], axis=0)
