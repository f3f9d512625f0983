"""What a linear learner sees of an observation."""

import abc
import dataclasses
import functools
import itertools
import math
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl.agents.networks import encode
from jaxrl.core import Box, Space

MAX_FEATURES = 2**14  # a step costs a pass over them


@dataclasses.dataclass(frozen=True)
class Features(abc.ABC):
    space: Space

    @abc.abstractmethod
    def __call__(self, observation: Array) -> Array:
        """`[features]`, which each action weighs in its own way, or `[actions, features]`."""

    @property
    def rates(self) -> Any:
        """Factors on the step size, such that a step of 1 about removes an error."""
        return 1.0


@dataclasses.dataclass(frozen=True)
class OneHot(Features):
    def __call__(self, observation: Array) -> Array:
        return encode(self.space, observation)


@dataclasses.dataclass(frozen=True)
class Tiles(Features):
    """Grids that are shifted by odd multiples of 1 / tilings of a tile (Miller and Glanz, 1996).

    If they have more than `MAX_FEATURES` tiles in all, tiles share features by a hash.
    """

    tilings: int
    tiles: int

    def __call__(self, observation: Array) -> Array:
        point = _in_unit_cube(self.space, observation)
        shifts = np.outer(range(self.tilings), range(1, 2 * len(point), 2)) % self.tilings
        cells = jnp.uint32(point[None] * self.tiles + np.float32(shifts / self.tilings))
        side, room = self.tiles + 1, MAX_FEATURES // self.tilings
        if side ** len(point) <= room:
            room, strides = side ** len(point), side ** np.arange(len(point), dtype=np.uint32)
            index = jnp.sum(cells * strides[None], axis=1, dtype=jnp.uint32)
        else:
            odd = np.array([pow(0x9E3779B1, x + 1, 2**32) for x in range(len(point))], np.uint32)
            index = (jnp.sum(cells * odd[None], axis=1, dtype=jnp.uint32) >> 12) % room
        return jnp.float32(index[:, None] == np.arange(room, dtype=np.uint32)[None]).ravel()

    @property
    def rates(self) -> float:
        return 1 / self.tilings


@dataclasses.dataclass(frozen=True)
class Fourier(Features):
    """cos(pi c . x) for each vector c of whole numbers up to `order` (Konidaris et al., 2011)."""

    order: int

    def __call__(self, observation: Array) -> Array:
        return jnp.cos(self._frequencies @ (math.pi * _in_unit_cube(self.space, observation)))

    @property
    def rates(self) -> Any:
        slowing = 1 / np.maximum(np.linalg.norm(self._frequencies, axis=1), 1)
        return slowing / slowing.sum()

    @functools.cached_property
    def _frequencies(self) -> Any:
        each = itertools.product(range(self.order + 1), repeat=math.prod(self.space.shape))
        return np.array(list(each), np.float32)


@dataclasses.dataclass(frozen=True)
class Own(Features):
    function: Any

    def __call__(self, observation: Array) -> Array:
        return jnp.asarray(self.function(observation), jnp.float32)


def _in_unit_cube(space: Any, observation: Array) -> Array:
    """An element without bounds is squashed by tanh."""
    assert isinstance(space, Box)
    (low, high), point = space.ends(), jnp.float32(observation)
    point = jnp.where(space.bounded, point, jnp.tanh(point))
    return jnp.clip((point - low) / (high - low), 0, 1).ravel()
