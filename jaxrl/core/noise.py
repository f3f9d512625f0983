"""Declared random draws, which the engine makes in bulk.

An environment or an agent declares its noise as a pytree of the classes below, and is handed the
same pytree filled with values. Each value is a pure function of a key, the time and its position,
so it does not matter how many are drawn together, or when.
"""

import abc
import dataclasses
import itertools
import math
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxrl.backend import unrolled
from jaxrl.backend.threefry import threefry
from jaxrl.core.counter import Counter64


@dataclasses.dataclass(frozen=True)
class Noise(abc.ABC):
    """A random array of a given shape, made from uint32 words."""

    shape: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        if isinstance(self.shape, int):
            object.__setattr__(self, "shape", (self.shape,))

    @property
    def words(self) -> tuple[int, ...]:
        """The shape of the words that it is made from."""
        return self.shape

    @abc.abstractmethod
    def convert(self, bits: Array) -> Array:
        """Turns words `[*words, *batch]` into values `[*shape, *batch]`."""


@dataclasses.dataclass(frozen=True)
class Bits(Noise):
    """Raw uint32 words. With `below`, they give integers whose bound is known only at run time."""

    def convert(self, bits: Array) -> Array:
        return bits


@dataclasses.dataclass(frozen=True)
class Uniform(Noise):
    """float32 in [0, 1), in steps of 2**-24."""

    def convert(self, bits: Array) -> Array:
        return _top_bits(bits, 24) * 2.0**-24


@dataclasses.dataclass(frozen=True)
class Normal(Noise):
    """Standard normal float32, always finite."""

    def convert(self, bits: Array) -> Array:
        # Midpoints of 2**24 cells: symmetric, and never the -1 or 1 where erf_inv is infinite.
        centred = (_top_bits(bits, 24) - 2.0**23 + 0.5) * 2.0**-23
        return math.sqrt(2) * jax.lax.erf_inv(centred)


@dataclasses.dataclass(frozen=True)
class Integer(Noise):
    """int32 from 0 to `high - 1`."""

    high: int = dataclasses.field(kw_only=True)

    @property
    def words(self) -> tuple[int, ...]:
        return (2, *self.shape)

    def convert(self, bits: Array) -> Array:
        return below(bits, self.high)


@dataclasses.dataclass(frozen=True)
class Key(Noise):
    """An ordinary JAX key."""

    @property
    def words(self) -> tuple[int, ...]:
        return (2, *self.shape)

    def convert(self, bits: Array) -> Array:
        return jax.random.wrap_key_data(jnp.moveaxis(bits, 0, -1), impl="threefry2x32")


def below(bits: Array, high: ArrayLike) -> Array:
    """Turns words `[2, ...]` into int32 `[...]` from 0 to `high - 1`.

    This is `floor(x * high / 2**64)` for the 64-bit `x`, so no value is likelier than another by
    more than one part in 2**33.
    """
    high = jnp.uint32(high)
    low = bits[0] * high
    carry = low + _multiply_high(bits[1], high) < low
    return (_multiply_high(bits[0], high) + carry).astype(jnp.int32)


def sample(probabilities: Array, uniform: Array) -> Array:
    """The index that a draw from [0, 1) selects; never one of probability 0."""
    if len(probabilities) > unrolled.MAX_LENGTH:
        # A parallel cumsum may round a sum upwards where it adds 0, hence the `where`.
        bounds = jnp.where(probabilities > 0, jnp.cumsum(probabilities), 0.0)
        return jnp.int32(jnp.argmax(bounds > uniform * jnp.max(bounds)))
    *inner, total = itertools.accumulate(probabilities)
    return sum((jnp.int32(bound <= uniform * total) for bound in inner), jnp.int32(0))


def draw(
    declared: Any, key: Array, time: Counter64 | None = None, batch: tuple[int, ...] = ()
) -> Any:
    """Fills a pytree of declarations with values of shape `[*shape, *batch]`.

    The batch axes come last so that each number of a draw is one contiguous array. Different
    times give independent values from the same key.
    """
    high, low = Counter64.of(0) if time is None else time
    first, second = jax.random.key_data(key)[:2]
    leaves, structure = jax.tree.flatten(declared)
    values, used = [], 0
    for leaf in leaves:
        shape = (*leaf.words, *batch)
        position = jax.lax.iota(jnp.uint32, math.prod(shape)).reshape(shape) + jnp.uint32(used)
        left, right = threefry((first, second + high), (low, position))
        values.append(leaf.convert(left ^ right))
        used += position.size
    return jax.tree.unflatten(structure, values)


def _top_bits(bits: Array, count: int) -> Array:
    # By way of int32, since most processors have no fast conversion from unsigned.
    return (bits >> (32 - count)).astype(jnp.int32).astype(jnp.float32)


def _multiply_high(a: Array, b: Array) -> Array:
    """The upper word of the 64-bit product of two uint32."""
    a_high, a_low, b_high, b_low = a >> 16, a & 0xFFFF, b >> 16, b & 0xFFFF
    middle = a_high * b_low + (a_low * b_low >> 16)
    return a_high * b_high + (middle >> 16) + (a_low * b_high + (middle & 0xFFFF) >> 16)
