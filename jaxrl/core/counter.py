"""Counting past 32 bits on a device, without JAX's global 64-bit switch."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike


class Counter64(NamedTuple):
    """The whole number `high * 2**32 + low`, as two uint32 arrays."""

    high: Array
    low: Array

    @classmethod
    def of(cls, value: int) -> "Counter64":
        high, low = divmod(value, 2**32)
        return cls(jnp.uint32(high), jnp.uint32(low))

    def plus(self, amount: ArrayLike) -> "Counter64":
        """The count increased by `amount`, which is below 2**32."""
        low = self.low + jnp.uint32(amount)
        return Counter64(self.high + (low < self.low), low)

    def as_float(self) -> Array:
        return self.high.astype(jnp.float32) * 2.0**32 + self.low.astype(jnp.float32)

    def __int__(self) -> int:
        return int(self.high) * 2**32 + int(self.low)
