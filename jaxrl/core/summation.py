"""Accurate float32 sums, which keep small terms regardless of their number and offset.

A plain float32 sum stops changing once its terms are below 2**-24 of it, and is biased long before
that.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike


class KahanSum(NamedTuple):
    """A running sum with Kahan's compensation.

    Attributes:
        value: The sum so far.
        residue: The rounding error of `value`, which is added to the next term.
    """

    value: Array
    residue: Array

    @classmethod
    def of(cls, value: ArrayLike) -> "KahanSum":
        """Starts a sum at `value`."""
        return cls(jnp.float32(value), jnp.zeros_like(value, jnp.float32))

    def plus(self, term: ArrayLike) -> "KahanSum":
        """Returns the sum with `term` added."""
        term = jnp.float32(self.residue + term)
        value = self.value + term
        return KahanSum(value, (self.value - value) + term)


def stable_sum(terms: Array) -> Array:
    """Sums over the first axis, after subtracting the offset that the terms have in common."""
    if len(terms) == 1:
        return terms[0]
    offset, rest = _split(terms)
    return len(terms) * offset + rest


def stable_mean(terms: Array) -> Array:
    """Averages over the first axis, after subtracting the offset that the terms have in common."""
    offset, rest = _split(terms)
    return offset + rest / len(terms)


def _split(terms: Array) -> tuple[Array, Array]:
    offset = jnp.clip(0, terms.min(axis=0), terms.max(axis=0))  # so that no term grows
    return offset, jnp.sum(terms - offset[None], axis=0)
