"""The spaces that observations and actions belong to. Spaces are static and hashable."""

import dataclasses
from collections.abc import Sequence
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import ArrayLike, DTypeLike, NDArray

from jaxrl.core.errors import InputError


class _Space:
    def contains(self: Any, value: ArrayLike) -> bool:
        """Returns whether one concrete value has this space's shape and dtype, and lies in it."""
        x = np.asarray(value)
        typed = x.dtype == self.dtype if isinstance(self, Box) else x.dtype.kind in "iu"
        return x.shape == self.shape and typed and not outside(self, x)


@dataclasses.dataclass(frozen=True)
class Discrete(_Space):
    """The space of the integers from 0 to `n - 1`, as int32 scalars.

    Attributes:
        n: The number of values, which is at least 1.
    """

    n: int
    shape: ClassVar[tuple[int, ...]] = ()
    dtype: ClassVar[np.dtype[Any]] = np.dtype(np.int32)

    def __post_init__(self) -> None:
        n = np.asarray(self.n)
        if n.shape or n.dtype.kind not in "iufO" or self.n is None or not (n >= 1 and n % 1 == 0):
            raise InputError(f"Discrete({self.n!r}) needs a whole number of 1 or more.")
        object.__setattr__(self, "n", int(n))


class Box(_Space):
    """The space of the arrays whose elements lie between `low` and `high`, inclusive.

    Args:
        low: The lower bounds, which are broadcast to `shape`. Those of floats may be infinite.
        high: The upper bounds, likewise.
        shape: The shape of a value. By default, the broadcast shape of the bounds.
        dtype: The dtype of a value.

    Raises:
        InputError: If the space is empty, or the bounds do not fit the shape or the dtype.
    """

    def __init__(
        self,
        low: ArrayLike,
        high: ArrayLike,
        shape: int | Sequence[int] | None = None,
        dtype: DTypeLike = np.float32,
    ) -> None:
        def invalid(problem: str) -> InputError:
            return InputError(f"Box({low!r}, {high!r}, {shape}) {problem}.")

        try:
            self.dtype, ends = np.dtype(dtype), [np.asarray(x, float) for x in (low, high)]
            given = [np.shape(low), np.shape(high)] if shape is None else [shape]
            self.shape: tuple[int, ...] = np.broadcast_shapes(*given)
            ends = [np.broadcast_to(x, self.shape) for x in ends]
        except jax.errors.TracerArrayConversionError:
            raise
        except (TypeError, ValueError):
            raise invalid("needs numbers that broadcast to a shape, and a NumPy dtype") from None
        if 0 in self.shape or not np.all(ends[0] <= ends[1]):
            raise invalid("is empty. It needs elements, each with low <= high")
        with np.errstate(all="ignore"):
            self.low: NDArray[Any] = np.broadcast_to(np.asarray(low).astype(dtype), self.shape)
            self.high: NDArray[Any] = np.broadcast_to(np.asarray(high).astype(dtype), self.shape)
        representable = np.array_equal(np.trunc(ends), [self.low, self.high])
        if not (representable or jnp.issubdtype(self.dtype, np.floating)):
            raise invalid(f"needs finite bounds that {self.dtype} can hold")

    @property
    def bounded(self) -> NDArray[np.bool_]:
        """Which elements have two finite bounds. A bound beyond 1e30 counts as infinite."""
        return (self.low > np.float64(-1e30)) & (self.high < np.float64(1e30))

    def ends(self, otherwise: float = -1.0) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Returns finite bounds by which values can be scaled.

        Args:
            otherwise: The lower bound for an element that is unbounded or constant. Its upper bound
                is then 1.

        Returns:
            The lower and the upper bounds, as float32 arrays of the space's shape.
        """
        ranged = self.bounded & (self.low < self.high)
        low, high = (x.astype(np.float32) for x in (self.low, self.high))
        return np.where(ranged, low, np.float32(otherwise)), np.where(ranged, high, np.float32(1))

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
    """Returns `[*batch, *space.shape]` zeros of the space's dtype, which need not lie in it."""
    return jnp.zeros((*batch, *space.shape), space.dtype)


def outside(space: Space, values: Any) -> Any:
    """Tests which values lie outside a space. NaN and infinity always do.

    Args:
        space: The space.
        values: One value or a batch, `[*batch, *space.shape]`. The array may be traced.

    Returns:
        A `bool[*batch]` array.
    """
    low, high = (np.array(x, ndmin=values.ndim) for x in _bounds(space))
    inside = (values >= low) & (values <= high) & (abs(values) != np.inf)
    return ~inside.all(axis=tuple(range(-len(space.shape), 0)))


def describe_range(space: Space) -> str:
    """Returns the range of a space in words, for messages."""
    return "from {} to {}".format(*_bounds(space))


def _bounds(space: Space) -> tuple[Any, Any]:
    return (space.low, space.high) if isinstance(space, Box) else (0, space.n - 1)
