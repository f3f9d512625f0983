"""Which random numbers go where.

A member's key depends on the run's seed and its own seed index alone. Each use has a stream of its
own, so that evaluating more often, or changing the agent, moves no other draw.
"""

from typing import NamedTuple

import jax
from jax import Array
from jax.typing import ArrayLike

from jaxrl.core import noise


class Streams(NamedTuple):
    """A key for each use."""

    problem: Array
    init: Array
    start: Array
    reset: Array
    step: Array
    act: Array
    learn: Array
    evaluation: Array

    @classmethod
    def of(cls, key: Array) -> "Streams":
        return cls(*noise.draw(noise.Key((len(cls._fields),)), key))


def member_key(seed: ArrayLike, index: ArrayLike) -> Array:
    """The key of the member with seed index `index`, in a run with this `seed`."""
    return jax.random.fold_in(jax.random.key(seed, impl="threefry2x32"), index)
