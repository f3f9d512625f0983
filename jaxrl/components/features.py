"""Feature vectors for linear function approximation."""

import abc
import dataclasses
import functools
import itertools
import math
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl.components.normalization import StandardizationSettings, Standardizer, standardized
from jaxrl.components.requirements import is_discrete, num_actions, state_shape
from jaxrl.components.tables import flat_index
from jaxrl.core import ArraySpace, Discrete, Env, FieldError, InputError, Space, field
from jaxrl.core.callables import CallableSpec
from jaxrl.core.errors import suggest
from jaxrl.core.spaces import leaves, map_leaves, zeros
from jaxrl.core.tracing import ContractError, explain_errors

MAX_FEATURES = 2**14  # a step costs a pass over them
WIDTH = 3.0  # standard deviations, within which a standardized element is hardly squashed
KINDS = ("one-hot", "tiles", "fourier")
_TILES = {"features": lambda kind: kind in (None, "tiles")}


def _read_features(given: Any, folder: Path) -> str | CallableSpec | None:
    if given is None or (isinstance(given, str) and given in KINDS):
        return given
    if isinstance(given, str) and ":" not in given:
        raise InputError(f"{given!r} is unknown. {suggest(given, KINDS)}")
    spec = CallableSpec.of(given)
    # Keywords from a config or a run directory could make any function do anything.
    if not callable(spec.target) or (isinstance(given, str) and spec.keywords):
        raise InputError(f"{given!r} should be a function of the observation alone.")
    return spec


class FeatureSettings(StandardizationSettings):
    """The fields that choose the features."""

    features: Any = field(
        None,
        read=_read_features,
        help="one-hot, tiles, fourier or your own function. By default tiles, if not discrete.",
    )
    standardize: bool = field(True, only_if={"features": lambda x: x in (None, "tiles", "fourier")})
    tilings: int = field(8, ge=1, le=256, only_if=_TILES, help="Number of offset grids of tiles.")
    tiles: int = field(8, ge=1, le=2**12, only_if=_TILES, help="Tiles across each element's range.")
    order: int = field(
        3, ge=1, le=2**12, only_if={"features": "fourier"}, help="Order of the Fourier basis."
    )


@dataclasses.dataclass(frozen=True)
class Features(abc.ABC):
    """A function from one observation in `space` to its features."""

    space: Space

    @abc.abstractmethod
    def __call__(self, observation: Any) -> Array:
        """Returns `[features]`, or `[actions, features]` if the actions share their weights."""

    @property
    def rates(self) -> Any:
        """Each feature's factor on the step size. With these, a step of 1 cancels an error."""
        return 1.0


@dataclasses.dataclass(frozen=True)
class OneHot(Features):
    """One feature for each discrete observation."""

    def __call__(self, observation: Any) -> Array:
        """Returns a feature for each observation in the space, of which one is 1."""
        count = math.prod(state_shape(self.space))
        return jax.nn.one_hot(flat_index(self.space, observation), count, dtype=jnp.float32)


@dataclasses.dataclass(frozen=True)
class Tiles(Features):
    """Tile coding, with offsets of odd multiples of 1 / tilings (Miller and Glanz, 1996).

    If there are more than `MAX_FEATURES` tiles in all, they are hashed.
    """

    tilings: int
    tiles: int
    width: float = 1.0

    def __call__(self, observation: Any) -> Array:
        """Returns `[features]`, of which one for each tiling is 1."""
        point = _in_unit_cube(self.space, observation, self.width)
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
        """The step size is divided among the tilings."""
        return 1 / self.tilings


@dataclasses.dataclass(frozen=True)
class Fourier(Features):
    """The Fourier basis (Konidaris et al., 2011)."""

    order: int
    width: float = 1.0

    def __call__(self, observation: Any) -> Array:
        """Returns cos(pi c . x) for each vector c of integers from 0 to `order`."""
        return jnp.cos(
            self._frequencies @ (math.pi * _in_unit_cube(self.space, observation, self.width))
        )

    @property
    def rates(self) -> Any:
        """Higher frequencies learn more slowly."""
        slowing = 1 / np.maximum(np.linalg.norm(self._frequencies, axis=1), 1)
        return slowing / slowing.sum()

    @functools.cached_property
    def _frequencies(self) -> Any:
        each = itertools.product(range(self.order + 1), repeat=_dimensions(self.space))
        return np.array(list(each), np.float32)


@dataclasses.dataclass(frozen=True)
class Custom(Features):
    """The features that a user's function gives."""

    function: Any

    def __call__(self, observation: Any) -> Array:
        """Returns the function's result in float32."""
        return jnp.asarray(self.function(observation), jnp.float32)


def build(settings: FeatureSettings, space: Space) -> Features:
    """Returns the features that `settings` describe, for observations from `space`.

    Tiles and the Fourier basis take them from a `standardizer`.
    """
    if isinstance(settings.features, CallableSpec):
        return Custom(space, settings.features)
    if is_discrete(space):
        return OneHot(space)
    space, width = standardized(settings, space, "none"), WIDTH if settings.standardize else 1.0
    if settings.features == "fourier":
        return Fourier(space, settings.order, width)
    return Tiles(space, settings.tilings, settings.tiles, width)


def standardizer(settings: FeatureSettings, space: Space) -> Standardizer:
    """Returns the standardizer that precedes the features. A user's own get raw observations."""
    custom = isinstance(settings.features, CallableSpec)
    return Standardizer(space) if custom else Standardizer.start(settings, space, "none")


def check_env(settings: FeatureSettings, env: Env) -> None:
    """Raises `InputError` if the features of `settings` do not fit `env`."""
    kind, actions, space = settings.features, num_actions(env), env.observation_space
    discrete = is_discrete(space)
    if kind in KINDS and discrete != (kind == "one-hot"):
        other = "one-hot" if discrete else "tiles"
        raise FieldError("agent.features", f"{kind} does not fit {space}. Try {other}.")
    for name in {"tilings", "tiles"} & set(settings.changed()) if discrete else ():
        raise FieldError(f"agent.{name}", "has no effect, since observations are discrete.")
    if kind == "fourier" and (settings.order + 1) ** _dimensions(space) > MAX_FEATURES:
        problem = f"makes more than {MAX_FEATURES:,} features. Lower it, or use tiles."
        raise FieldError("agent.order", problem)
    if isinstance(kind, CallableSpec):
        with explain_errors(f"{kind}, given one observation,", key="agent.features"):
            shape = jax.eval_shape(build(settings, space), zeros(space)).shape
            if not shape or not shape[-1] or shape[:-1] not in ((), (actions,)):
                wanted = f"[features] or [{actions}, features]"
                raise ContractError(f"should give {wanted}, not {shape}.")


def _dimensions(space: Space) -> int:
    return sum(math.prod(x.shape) for x in leaves(space))


def _in_unit_cube(space: Space, observation: Any, width: float) -> Array:
    """Scales each element of an observation to [0, 1]. If unbounded, it is tanh(x / width)."""

    def scale(leaf: ArraySpace, value: Array) -> Array:
        if isinstance(leaf, Discrete):
            return jnp.float32(value) / max(leaf.n - 1, 1)
        (low, high), point = leaf.ends(), jnp.float32(value)
        point = jnp.where(leaf.bounded, point, jnp.tanh(point / width))
        return jnp.clip((point - low) / (high - low), 0, 1)

    return jnp.concatenate(
        [x.ravel() for x in jax.tree.leaves(map_leaves(scale, space, observation))]
    )
