"""A counter that exceeds 32 bits on a device, without JAX's global 64-bit mode."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike


class Counter64(NamedTuple):
    """The integer `high * 2**32 + low`, stored as two uint32 arrays."""

    high: Array
    low: Array

    @classmethod
    def of(cls, value: int) -> "Counter64":
        """Creates a counter from a Python integer."""
        high, low = divmod(value, 2**32)
        return cls(jnp.uint32(high), jnp.uint32(low))

    def plus(self, amount: ArrayLike) -> "Counter64":
        """Returns the counter increased by `amount`, which must be below 2**32."""
        low = self.low + jnp.uint32(amount)
        return Counter64(self.high + (low < self.low), low)

    def as_float(self) -> Array:
        """Returns the count, rounded to float32."""
        return self.high.astype(jnp.float32) * 2.0**32 + self.low.astype(jnp.float32)

    def __int__(self) -> int:
        return int(self.high) * 2**32 + int(self.low)
