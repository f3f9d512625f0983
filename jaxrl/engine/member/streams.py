"""The random keys of a member.

A member's key depends on the run's seed and its own seed index alone. Each use has a stream of its
own, so that evaluating more often, or changing the agent, moves no other draw.
"""

from typing import NamedTuple

import jax
from jax import Array
from jax.typing import ArrayLike

from jaxrl.core import noise


class Streams(NamedTuple):
    """A member's key for each use. Their order fixes the draws, so new ones go last.

    Training draws every start state with `reset`. The adapters draw their first ones with `start`.
    """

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
        """Derives the streams from a member's key."""
        return cls(*noise.draw(noise.Key((len(cls._fields),)), key))


def member_key(seed: ArrayLike, index: ArrayLike) -> Array:
    """Returns the key that a run gives to one of its members.

    With this key, `train_member` trains the same member as `train` does.

    Args:
        seed: The run's `seed`.
        index: The member's seed index, from 0 to `seeds - 1`.

    Returns:
        A JAX random key.
    """
    return jax.random.fold_in(jax.random.key(seed, impl="threefry2x32"), index)
