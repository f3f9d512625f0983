"""Declarations of random draws, which the engine generates in bulk.

An environment or an agent declares its noise as a pytree of the classes below, and receives the
same pytree filled with values. Each value is a pure function of a key, the time and its position,
so it does not matter how many values are generated together, or when.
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
from jaxrl.backend.threefry import both_words, threefry
from jaxrl.core.counter import Counter64


@dataclasses.dataclass(frozen=True)
class Noise(abc.ABC):
    """The declaration of a random array, which is computed from random uint32 words.

    Attributes:
        shape: The shape of the array. The default is a scalar.
    """

    shape: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        if isinstance(self.shape, int):
            object.__setattr__(self, "shape", (self.shape,))

    @property
    def words(self) -> tuple[int, ...]:
        """The shape of the uint32 words that the array is computed from."""
        return self.shape

    @abc.abstractmethod
    def convert(self, bits: Array) -> Array:
        """Converts random words to values of this distribution.

        Args:
            bits: Random words, `uint32[*words, *batch]`.

        Returns:
            The values, `[*shape, *batch]`.
        """


@dataclasses.dataclass(frozen=True)
class Bits(Noise):
    """Raw uint32 words. With `below`, they give integers whose bound is known only at run time."""

    def convert(self, bits: Array) -> Array:
        """Returns the words unchanged."""
        return bits


@dataclasses.dataclass(frozen=True)
class Uniform(Noise):
    """Uniform float32 values in [0, 1), in steps of 2**-24."""

    def convert(self, bits: Array) -> Array:
        """Scales the top 24 bits of each word to [0, 1)."""
        return _top_bits(bits, 24) * 2.0**-24


@dataclasses.dataclass(frozen=True)
class Normal(Noise):
    """Standard normal float32 values, which are always finite."""

    def convert(self, bits: Array) -> Array:
        """Applies the inverse of the normal distribution function to the top 24 bits."""
        # The midpoints of 2**24 cells are symmetric, and never -1 or 1, where erf_inv is infinite.
        centered = (_top_bits(bits, 24) - 2.0**23 + 0.5) * 2.0**-23
        return math.sqrt(2) * jax.lax.erf_inv(centered)


@dataclasses.dataclass(frozen=True)
class Integer(Noise):
    """Uniform int32 values from 0 to `high - 1`.

    Attributes:
        high: The exclusive upper bound, given as a keyword.
    """

    high: int = dataclasses.field(kw_only=True)

    @property
    def words(self) -> tuple[int, ...]:
        """Each integer is computed from two words."""
        return (2, *self.shape)

    def convert(self, bits: Array) -> Array:
        """Scales each pair of words to an integer below `high`."""
        return below(bits, self.high)


@dataclasses.dataclass(frozen=True)
class Key(Noise):
    """An ordinary JAX random key, for use with `jax.random`."""

    @property
    def words(self) -> tuple[int, ...]:
        """Each key consists of two words."""
        return (2, *self.shape)

    def convert(self, bits: Array) -> Array:
        """Wraps each pair of words as a Threefry key."""
        return jax.random.wrap_key_data(jnp.moveaxis(bits, 0, -1), impl="threefry2x32")


def below(bits: Array, high: ArrayLike) -> Array:
    """Converts random words to uniform integers below a bound, which may be traced.

    The result is `floor(x * high / 2**64)` for the 64-bit `x`, so no value is more likely than
    another by more than one part in 2**33.

    Args:
        bits: Random words, `uint32[2, ...]`, such as `Bits((2,))` declares.
        high: The exclusive upper bound.

    Returns:
        Integers from 0 to `high - 1`, `int32[...]`.
    """
    high = jnp.uint32(high)
    low = bits[0] * high
    carry = low + _multiply_high(bits[1], high) < low
    return (_multiply_high(bits[0], high) + carry).astype(jnp.int32)


def sample(probabilities: Array, uniform: Array) -> Array:
    """Samples an index from a categorical distribution.

    Args:
        probabilities: The probability of each index, `[n]`.
        uniform: A random scalar in [0, 1).

    Returns:
        An int32 scalar. An index of probability 0 is never returned.
    """
    if len(probabilities) > unrolled.MAX_LENGTH:
        # A parallel cumsum may round a sum upwards where it adds 0, hence the `where`.
        bounds = jnp.where(probabilities > 0, jnp.cumsum(probabilities), 0.0)
        return jnp.int32(jnp.argmax(bounds > uniform * jnp.max(bounds)))
    *inner, total = itertools.accumulate(probabilities)
    return sum((jnp.int32(bound <= uniform * total) for bound in inner), jnp.int32(0))


def draw(
    declared: Any, key: Array, time: Counter64 | None = None, batch: tuple[int, ...] = ()
) -> Any:
    """Generates the values for a pytree of declarations.

    Args:
        declared: A pytree of `Noise` declarations.
        key: A JAX random key.
        time: A step counter, 0 by default. Different times give independent values from one key.
        batch: Batch axes. They come last, so that each element of a draw is one contiguous array.

    Returns:
        The same pytree, with values of shape `[*shape, *batch]` in place of the declarations.
    """
    count, time = _count(declared, batch), Counter64.of(0) if time is None else time
    positions = jax.lax.iota(jnp.uint32, count)
    return _convert(declared, batch, jnp.bitwise_xor(*_encrypt(key, time, positions)))


def draw_packed(
    declared: Any, key: Array, time: Counter64, batch: tuple[int, ...] = (), rows: ArrayLike = 0
) -> Any:
    """Works like `draw` at half the cost, and gives other values. The training loop uses it.

    `draw` folds the two words of each evaluation into one, and this uses both. The values of `draw`
    cannot change, since they define the problems and the evaluation episodes of stored runs.

    Args:
        declared: A pytree of `Noise` declarations.
        key: A JAX random key.
        time: A counter. Its arrays are scalars, or have the shape of `rows`.
        batch: Batch axes, which come last.
        rows: The numbers of independent draws, each of which depends on no other's number.

    Returns:
        The same pytree, with values of shape `[*shape, *batch, *rows.shape]`.
    """
    pairs = -(-(count := _count(declared, batch)) // 2)
    positions = jax.lax.broadcasted_iota(jnp.uint32, (pairs, *jnp.shape(rows)), 0)
    positions += jnp.uint32(rows)[None] * pairs
    left, right = _encrypt(key, jax.tree.map(lambda x: x[None], time), positions)
    return _convert(declared, batch, both_words(left, right) if count > 1 else left)


def _count(declared: Any, batch: tuple[int, ...]) -> int:
    return sum(math.prod((*leaf.words, *batch)) for leaf in jax.tree.leaves(declared))


def _encrypt(key: Array, time: Counter64, positions: Array) -> tuple[Array, Array]:
    first, second = jax.random.key_data(key)[:2]
    return threefry((first, second + time.high), (time.low, positions))


def _convert(declared: Any, batch: tuple[int, ...], words: Array) -> Any:
    """Deals the first axis of `words` out to the declarations, in order."""
    leaves, structure = jax.tree.flatten(declared)
    values, used = [], 0
    for leaf in leaves:
        start, used = used, used + _count(leaf, batch)
        values.append(
            leaf.convert(words[start:used].reshape((*leaf.words, *batch, *words.shape[1:])))
        )
    return jax.tree.unflatten(structure, values)


def _top_bits(bits: Array, count: int) -> Array:
    # This goes through int32, since most processors have no fast conversion from unsigned.
    return (bits >> (32 - count)).astype(jnp.int32).astype(jnp.float32)


def _multiply_high(a: Array, b: Array) -> Array:
    """Returns the upper word of the 64-bit product of two uint32 arrays."""
    a_high, a_low, b_high, b_low = a >> 16, a & 0xFFFF, b >> 16, b & 0xFFFF
    middle = a_high * b_low + (a_low * b_low >> 16)
    return a_high * b_high + (middle >> 16) + (a_low * b_high + (middle & 0xFFFF) >> 16)


def is_key(value: Any) -> bool:
    """Returns whether a value is a typed JAX key, or an array of them."""
    return isinstance(value, Array) and jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key)
