"""Represents a user's request by dotted key, and expands it into the settings of each point."""

import dataclasses
import itertools
import math
import random
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from jaxrl.config import registry
from jaxrl.config.data import Data
from jaxrl.core import FieldError, Fields
from jaxrl.core.errors import suggest
from jaxrl.core.fields import PointedThousands

LAWS = ("uniform", "log_uniform")
DEFAULT_SAMPLES = 32
NAME = "name"  # A point's values store its name under this key.


@dataclasses.dataclass(frozen=True)
class Request:
    """A request holds the settings that a user asked for, before they are validated.

    Attributes:
        values: Fixed values by dotted key. `env.name` and `agent.name` are names or classes.
        sweep: A list of values or a range, `{distribution: [low, high]}`, for each swept key.
        points: The overrides of each named point, by name.
        data: An offline dataset to learn from, instead of interacting with the environment.
        defaults: The defaults of each class when a stored run began, which a later release may have
            changed.
    """

    values: dict[str, Any]
    sweep: dict[str, Any] = dataclasses.field(default_factory=dict)
    points: dict[str, dict[str, Any]] = dataclasses.field(default_factory=dict)
    data: Data | None = None
    defaults: dict[str, dict[str, Any]] = dataclasses.field(default_factory=dict)

    @property
    def is_stored(self) -> bool:
        """Whether the request comes from a stored run.

        A stored request passed the checks of the release that wrote it, so checks that were added
        later do not apply to it.
        """
        return bool(self.defaults)

    @property
    def varied(self) -> list[str]:
        """The keys that are swept, or that a named point changes."""
        return [*self.sweep, *(key for changes in self.points.values() for key in changes)]


class Expansion:
    """An expansion iterates over the overrides of every point of a request.

    The points are the Cartesian product of the named points, the swept lists and the random samples
    of the swept ranges.
    """

    def __init__(self, request: Request, seed: int, samples: int | None) -> None:
        sweep, self._seed = request.sweep, seed
        self._ranges = {key: _range(key, x) for key, x in sweep.items() if isinstance(x, Mapping)}
        self._lists = {key: _list(key, x) for key, x in sweep.items() if key not in self._ranges}
        self._named = [{NAME: name} | changes for name, changes in request.points.items()] or [{}]
        if samples and not self._ranges:
            raise FieldError("samples", "has no effect, since nothing is swept over a range.")
        self._samples = (samples or DEFAULT_SAMPLES) if self._ranges else 1
        for name, changes in request.points.items():
            if both := changes.keys() & sweep.keys():
                raise FieldError(min(both), f"is both swept and set by point {name!r}. Choose one.")
        self.count = len(self._named) * math.prod(map(len, self._lists.values())) * self._samples

    def __iter__(self) -> Iterator[dict[str, Any]]:
        drawn = {key: self._draw(key) for key in self._ranges}
        samples = [{key: drawn[key][index] for key in drawn} for index in range(self._samples)]
        for named, listed in itertools.product(
            self._named, itertools.product(*self._lists.values())
        ):
            for sample in samples:
                yield named | dict(zip(self._lists, listed, strict=True)) | sample

    @property
    def ends(self) -> list[dict[str, Any]]:
        """The overrides that set one swept range at a time to its lower or its upper bound."""
        return [{key: Drawn(*law, end)} for key, law in self._ranges.items() for end in (0, 1)]

    def _draw(self, key: str) -> list["Drawn"]:
        """Samples the range of one key.

        The samples depend only on the seed and the key, so asking for more keeps the earlier ones.
        """
        generator = random.Random(f"{self._seed} {key}")  # Its stream is stable across versions.
        draws, seen = [], set()
        for _ in range(self._samples):
            drawn = Drawn(*self._ranges[key], generator.random())
            draws.append(dataclasses.replace(drawn, rounded=drawn.number(False) not in seen))
            seen.add(drawn.number(False))
        return draws


@dataclasses.dataclass(frozen=True)
class Drawn:
    """A sample from a range, which becomes a number once the field's type is known.

    Attributes:
        law: The distribution, `"uniform"` or `"log_uniform"`.
        low: The lower bound of the range.
        high: The upper bound of the range.
        fraction: The quantile of the sample, from 0 to 1.
        rounded: Whether to round the value. It is false if rounding would repeat an earlier sample.
    """

    law: str
    low: float
    high: float
    fraction: float
    rounded: bool = True

    def number(self, whole: bool) -> float:
        """Returns the sampled value, as an integer if `whole` is true."""
        for end in (self.low, self.high):
            if whole and isinstance(end, PointedThousands):
                return end  # The field's validation will reject this value.
        low, high = (
            (math.ceil(self.low), math.floor(self.high) + 1) if whole else (self.low, self.high)
        )
        if whole and low >= high:
            return self.low  # The range contains no integer, which the field will report.
        if self.law == "uniform":
            value = low + self.fraction * (high - low)
        else:
            value = low * (high / low) ** self.fraction
        if whole:
            return min(math.floor(value), math.floor(self.high))
        # Rounding to four significant digits of the value or of the range's width keeps the
        # number short enough to read and retype.
        decimals = 3 - math.floor(math.log10(min(abs(value) or math.inf, high - low)))
        return min(max(round(value, decimals) if self.rounded else value, low), high)


def dotted(table: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Flattens nested tables to dotted keys, and expands an environment or agent into fields."""
    flat: dict[str, Any] = {}
    for name, value in table.items():
        key = f"{prefix}{name}"
        if isinstance(value, Fields) and key in registry.BUILT_IN:
            value = {"name": type(value)} | {x: getattr(value, x) for x in value.given()}
        if isinstance(value, Mapping) and (value or "." not in key):
            flat |= dotted(value, f"{key}.")
        else:
            flat[key] = value
    return flat


def dotted_sweep(table: Mapping[str, Any]) -> dict[str, Any]:
    """Flattens a sweep like `dotted`, but keeps each range as `{distribution: [low, high]}`."""
    sweep: dict[str, Any] = {}
    for key, value in dotted(table).items():
        field, _, law = key.rpartition(".")
        if field.count(".") or field in ("steps", "num_envs", "iterations"):
            key, value = field, sweep.get(field, {}) | {law.replace("-", "_"): value}
        sweep[key] = value
    return sweep


def dotted_points(table: Any, base: Collection[str] = ()) -> dict[str, dict[str, Any]]:
    """Flattens the overrides of each named point to dotted keys.

    Args:
        table: The overrides of each point, by name.
        base: The keys that the run sets for all points. An environment or agent object in a point
            is used as a whole, so even its default values override these keys.

    Raises:
        FieldError: If `table` is not a mapping of mappings.
    """
    if not (isinstance(table, Mapping) and all(isinstance(x, Mapping) for x in table.values())):
        raise FieldError("points", "should be a table of changes for each name: [points.NAME].")

    def changes(point: Mapping[str, Any]) -> dict[str, Any]:
        whole = dotted({key: x.as_dict() for key, x in point.items() if isinstance(x, Fields)})
        return {key: value for key, value in whole.items() if key in base} | dotted(point)

    return {str(name): changes(point) for name, point in table.items()}


def _list(key: str, values: Any) -> Any:
    values = values.tolist() if hasattr(values, "tolist") else values
    if not isinstance(values, list | tuple | range) or not values:
        raise FieldError(key, f"is swept, so it needs a list of values or a range, not {values!r}.")
    return values


def _range(key: str, table: Mapping[str, Any]) -> tuple[str, float, float]:
    if len(table) != 1 or key.endswith(".name"):
        raise FieldError(key, "is swept, so it needs a list of values or, for a number, one range.")
    ((law, ends),) = table.items()
    if law not in LAWS:
        raise FieldError(key, f"{law!r} is not a kind of range. {suggest(law, LAWS)}")
    ends = list(ends) if isinstance(ends, list | tuple) else []
    numbers = all(isinstance(end, int | float) and math.isfinite(end) for end in ends)
    if len(ends) != 2 or not numbers or not ends[0] < ends[1]:
        raise FieldError(
            key, f"its range should be two increasing numbers, as in {law} = [0.1, 0.5]."
        )
    if law == "log_uniform" and ends[0] <= 0:
        raise FieldError(key, "a log_uniform range should lie above 0.")
    return law, ends[0], ends[1]
