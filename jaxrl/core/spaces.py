"""The spaces that observations and actions belong to. Spaces are static and hashable."""

import dataclasses
import functools
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, Literal, get_args

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from jaxrl.core.errors import InputError

ImageLayout = Literal["auto", "channels-last", "channels-first", "none"]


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
        layout: Where the channels of an image with three axes are, or "none" if a value is not an
            image. By default that is inferred from the shape.

    Raises:
        InputError: If the space is empty, or the bounds do not fit the shape or the dtype.
    """

    layout: ImageLayout = "auto"

    def __init__(
        self,
        low: ArrayLike,
        high: ArrayLike,
        shape: int | Sequence[int] | None = None,
        dtype: DTypeLike = np.float32,
        layout: ImageLayout = "auto",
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
        if layout not in get_args(ImageLayout):
            raise invalid(f"has the layout {layout!r}, and not one of {get_args(ImageLayout)}")
        if layout != "auto":  # The digests of stored runs cover an instance's attributes.
            self.layout = layout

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
        return self.shape, self.dtype, self.low.tobytes(), self.high.tobytes(), self.layout

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Box) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def __repr__(self) -> str:
        return f"Box(shape={self.shape}, dtype={self.dtype})"


@jax.tree_util.register_static
class Dict(Mapping[str, "Space"]):
    """The space of the dictionaries that have a value from each of `spaces`, under its name.

    Only observations and afterstates can be dictionaries. As everywhere in JAX, the entries are in
    the alphabetical order of their names.

    Args:
        spaces: The spaces by name. A `Dict` or a plain dictionary among them is nested.

    Raises:
        InputError: If there are no spaces, a name is not a string, or a value is not a space.

    Examples:
        >>> import jaxrl
        >>> space = jaxrl.Dict({"stock": jaxrl.Box(0, 50), "day": jaxrl.Discrete(7)})
        >>> space["day"]
        Discrete(n=7)
    """

    def __init__(self, spaces: Mapping[str, Any]) -> None:
        if not (isinstance(spaces, Mapping) and spaces and all(map(_is_name, spaces))):
            raise InputError(f"Dict({spaces!r}) needs spaces by name, with no '.' in a name.")
        self._spaces = {
            name: Dict(x) if isinstance(x, Mapping) else x for name, x in sorted(spaces.items())
        }
        for name, space in self.items():
            if not isinstance(space, Discrete | Box | Dict):
                raise InputError(f"{name!r} of a Dict is {space!r}, and should be a jaxrl space.")

    def contains(self, value: Any) -> bool:
        """Returns whether a dictionary has exactly these names, each with a valid value."""
        named = isinstance(value, Mapping) and value.keys() == self.keys()
        return named and all(space.contains(value[name]) for name, space in self.items())

    def __getitem__(self, name: str) -> "Space":
        return self._spaces[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._spaces)

    def __len__(self) -> int:
        return len(self._spaces)

    def __hash__(self) -> int:
        return hash(tuple(self.items()))

    def __repr__(self) -> str:
        return f"Dict({self._spaces})"


def _is_name(name: Any) -> bool:
    return isinstance(name, str) and name != "" and "." not in name  # a dot joins nested names


ArraySpace = Discrete | Box
Space = Discrete | Box | Dict


def map_leaves(function: Callable[..., Any], space: Space, *values: Any) -> Any:
    """Calls `function(leaf, *the leaf's values)` for each `Discrete` and `Box` in a space.

    Args:
        function: The function to call.
        space: Any space. One that is not a `Dict` is its own only leaf.
        *values: Values of the space, or anything else that is nested like them.

    Returns:
        The results, nested like a value of the space.
    """
    if not isinstance(space, Dict):
        return function(space, *values)
    return {x: map_leaves(function, space[x], *(value[x] for value in values)) for x in space}


def map_spaces(function: Callable[[ArraySpace], Space], space: Space) -> Space:
    """Returns the space in which each leaf is replaced by `function(leaf)`."""
    mapped = map_leaves(function, space)
    return Dict(mapped) if isinstance(space, Dict) else mapped


def named_leaves(value: Any, name: str = "") -> dict[str, Any]:
    """Flattens a space or a value to its leaves in order, under names such as `name.arm.angle`."""
    if not isinstance(value, Mapping):
        return {name: value}
    parts = (
        named_leaves(value[x], f"{name}.{x}" if name else str(x)) for x in sorted(value, key=str)
    )
    return functools.reduce(operator.or_, parts, {})


def leaves(space: Space) -> list[ArraySpace]:
    """Returns each `Discrete` and `Box` in a space, in the order of a value's pytree leaves."""
    return list(named_leaves(space).values())


def zeros(space: Space, batch: tuple[int, ...] = ()) -> Any:
    """Returns `[*batch, *space.shape]` zeros of the space's dtype, which need not lie in it."""
    return map_leaves(lambda x: jnp.zeros((*batch, *x.shape), x.dtype), space)


def outside(space: ArraySpace, values: Any) -> Any:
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


def describe_range(space: ArraySpace) -> str:
    """Returns the range of a space in words, for messages."""
    return "from {} to {}".format(*_bounds(space))


def _bounds(space: ArraySpace) -> tuple[Any, Any]:
    return (space.low, space.high) if isinstance(space, Box) else (0, space.n - 1)
