"""The sets that observations and actions come from. Spaces are static and hashable."""

import dataclasses
from collections.abc import Sequence
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import ArrayLike, DTypeLike, NDArray

from jaxrl.core.errors import InputError


@dataclasses.dataclass(frozen=True)
class Discrete:
    """The integers from 0 to `n - 1`."""

    n: int
    shape: ClassVar[tuple[int, ...]] = ()
    dtype: ClassVar[np.dtype[Any]] = np.dtype(np.int32)

    def __post_init__(self) -> None:
        n = np.asarray(self.n)
        if n.shape or n.dtype.kind not in "iufO" or self.n is None or not (n >= 1 and n % 1 == 0):
            raise InputError(f"Discrete({self.n!r}) needs a whole number of 1 or more.")
        object.__setattr__(self, "n", int(n))

    def contains(self, value: ArrayLike) -> bool:
        """Whether a concrete value has this space's shape and kind, and is in range."""
        array = np.asarray(value)
        return array.shape == () and array.dtype.kind in "iu" and 0 <= int(array) < self.n


class Box:
    """Arrays between `low` and `high`, which are broadcast to `shape` and may be infinite."""

    def __init__(
        self,
        low: ArrayLike,
        high: ArrayLike,
        shape: int | Sequence[int] | None = None,
        dtype: DTypeLike = np.float32,
    ) -> None:
        def refusal(problem: str) -> InputError:
            return InputError(f"Box({low!r}, {high!r}, {shape}) {problem}.")

        try:
            self.dtype, ends = np.dtype(dtype), [np.asarray(x, float) for x in (low, high)]
            given = [np.shape(low), np.shape(high)] if shape is None else [shape]
            self.shape: tuple[int, ...] = np.broadcast_shapes(*given)
            ends = [np.broadcast_to(x, self.shape) for x in ends]
        except jax.errors.TracerArrayConversionError:
            raise
        except (TypeError, ValueError):
            raise refusal("needs numbers that broadcast to a shape, and a NumPy dtype") from None
        if 0 in self.shape or not np.all(ends[0] <= ends[1]):
            raise refusal("is empty. It needs elements, each with low <= high")
        with np.errstate(all="ignore"):
            cast = (np.broadcast_to(np.asarray(x).astype(dtype), self.shape) for x in (low, high))
            self.low: NDArray[Any] = next(cast)
            self.high: NDArray[Any] = next(cast)
        if not jnp.issubdtype(self.dtype, np.floating) and not np.array_equal(
            np.trunc(ends), [self.low, self.high]
        ):
            raise refusal(f"needs finite bounds that {self.dtype} can hold")

    @property
    def bounded(self) -> NDArray[np.bool_]:
        """Which elements have two finite bounds. The largest float often stands for infinity."""
        return (self.low > np.float64(-1e30)) & (self.high < np.float64(1e30))

    def ends(self, otherwise: float = -1.0) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """The bounds to scale by. An element without a range has `otherwise` and 1."""
        ranged = self.bounded & (self.low < self.high)
        low, high = (x.astype(np.float32) for x in (self.low, self.high))
        return np.where(ranged, low, np.float32(otherwise)), np.where(ranged, high, np.float32(1))

    def contains(self, value: ArrayLike) -> bool:
        """Whether a concrete value has this space's shape and dtype, and is in range."""
        array = np.asarray(value)
        if (array.shape, array.dtype) != (self.shape, self.dtype):
            return False
        return bool(np.all((self.low <= array) & (array <= self.high)))

    def _identity(self) -> tuple[Any, ...]:
        return self.shape, self.dtype, self.low.tobytes(), self.high.tobytes()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Box) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def __repr__(self) -> str:
        return f"Box(shape={self.shape}, dtype={self.dtype})"


Space = Discrete | Box


def zeros(space: Space, batch: tuple[int, ...] = ()) -> Array:
    """Zeros of the space's shape and dtype, which need not lie in it."""
    return jnp.zeros((*batch, *space.shape), space.dtype)


def outside(space: Space, values: Any) -> Any:
    """Which of `[samples]` values are not in the space, as NaN never is. They may be traced."""
    low, high = (
        (space.low, space.high) if isinstance(space, Box) else (np.array(0), np.array(space.n - 1))
    )
    inside = (values >= low[None]) & (values <= high[None]) & (abs(values) != np.inf)
    return ~inside.reshape(len(values), -1).all(axis=1)


def described(space: Space) -> str:
    return (
        f"from {space.low} to {space.high}"
        if isinstance(space, Box)
        else f"from 0 to {space.n - 1}"
    )
