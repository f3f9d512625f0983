"""What a user asks for, by dotted key, and the settings of the points that this expands to."""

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
NAME = "name"  # the key under which a point's values hold its name


@dataclasses.dataclass(frozen=True)
class Request:
    """Nothing here is validated yet. `env.name` and `agent.name` are names or classes."""

    values: dict[str, Any]
    sweep: dict[str, Any] = dataclasses.field(default_factory=dict)  # a list, or {law: [low, high]}
    points: dict[str, dict[str, Any]] = dataclasses.field(default_factory=dict)  # changes, by name
    data: Data | None = None  # to learn from, in place of playing
    # The defaults of each class when a run began, which a later release may have changed.
    defaults: dict[str, dict[str, Any]] = dataclasses.field(default_factory=dict)

    @property
    def is_stored(self) -> bool:
        """Then it passed the checks of its day, and later ones are not held against it."""
        return bool(self.defaults)

    @property
    def varied(self) -> list[str]:
        """The keys that are swept, or that a named point changes."""
        return [*self.sweep, *(key for changes in self.points.values() for key in changes)]


class Expansion:
    """Each named point, with each combination of the lists, with each sample of the ranges."""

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
        """The lowest and the highest of all ranges, for each key alone."""
        return [{key: Drawn(*law, end)} for key, law in self._ranges.items() for end in (0, 1)]

    def _draw(self, key: str) -> list["Drawn"]:
        """Depends on the seed and the key alone, so more samples keep the earlier ones."""
        generator = random.Random(f"{self._seed} {key}")  # its stream is fixed across versions
        draws, seen = [], set()
        for _ in range(self._samples):
            drawn = Drawn(*self._ranges[key], generator.random())
            draws.append(dataclasses.replace(drawn, rounded=drawn.number(False) not in seen))
            seen.add(drawn.number(False))
        return draws


@dataclasses.dataclass(frozen=True)
class Drawn:
    """A place in a range, which becomes a number once the field's type is known."""

    law: str
    low: float
    high: float
    fraction: float
    rounded: bool = True  # unless that would repeat an earlier sample

    def number(self, whole: bool) -> float:
        for end in (self.low, self.high):
            if whole and isinstance(end, PointedThousands):
                return end  # which the field will refuse
        low, high = (
            (math.ceil(self.low), math.floor(self.high) + 1) if whole else (self.low, self.high)
        )
        if whole and low >= high:
            return self.low  # there is no whole number in it, which the field will say
        if self.law == "uniform":
            value = low + self.fraction * (high - low)
        else:
            value = low * (high / low) ** self.fraction
        if whole:
            return min(math.floor(value), math.floor(self.high))
        # Short enough to read and to type again: four digits, of the value or of the range's width.
        decimals = 3 - math.floor(math.log10(min(abs(value) or math.inf, high - low)))
        return min(max(round(value, decimals) if self.rounded else value, low), high)


def dotted(table: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested tables as one, by dotted key. An environment or an agent becomes its fields."""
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
    """Like `dotted`, but a range stays `{law: [low, high]}`."""
    sweep: dict[str, Any] = {}
    for key, value in dotted(table).items():
        field, _, law = key.rpartition(".")
        if field.count(".") or field in ("steps", "num_envs", "iterations"):
            key, value = field, sweep.get(field, {}) | {law.replace("-", "_"): value}
        sweep[key] = value
    return sweep


def dotted_points(table: Any, base: Collection[str] = ()) -> dict[str, dict[str, Any]]:
    """An environment or an agent in a point is taken whole, so it overrides the keys of `base`."""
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
        raise FieldError(key, f"its range should be two rising numbers, as in {law} = [0.1, 0.5].")
    if law == "log_uniform" and ends[0] <= 0:
        raise FieldError(key, "a log_uniform range should lie above 0.")
    return law, ends[0], ends[1]
