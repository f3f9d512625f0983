"""What is kept of finished members, as flat named arrays with a row for each member.

Each population has the arrays `point`, `seed` and `diverged`, and others in the groups `result/`,
`curve/` and `policy/`.
"""

import collections
from collections.abc import Iterator
from typing import Any, Literal, cast

import numpy as np
from numpy.typing import NDArray

from jaxrl.engine import Population

Stage = Literal["sweep", "baseline", "confirm"]
Arrays = dict[str, NDArray[Any]]


class Results:
    """The members that have finished so far."""

    def __init__(self) -> None:
        self._parts: dict[str, list[Arrays]] = collections.defaultdict(list)
        self._index: dict[tuple[Stage, int], tuple[Arrays, slice]] = {}

    def add(self, population: str, arrays: Arrays) -> None:
        """Adds finished members of the population with this name."""
        self._parts[population].append(arrays)
        self._index = {}

    @property
    def populations(self) -> dict[str, Arrays]:
        """The arrays of each population by its name, in order of point and seed."""
        for population, parts in self._parts.items():
            if len(parts) > 1:
                members = np.concatenate([_member_ids(x["point"], x["seed"]) for x in parts])
                order = np.unique(members, return_index=True)[1]
                names = list(parts[0])
                # Arrays are merged one at a time, so that no more than one is in memory twice.
                merged = {x: np.concatenate([part.pop(x) for part in parts])[order] for x in names}
                self._parts[population] = [merged]
        return {population: parts[0] for population, parts in self._parts.items()}

    def of(self, stage: Stage, point: int) -> Arrays:
        """Returns the finished members of a point, which may be none."""
        self._index = self._index or dict(self._rows())
        arrays, rows = self._index.get((stage, point), ({}, slice(0)))
        return {name: array[rows] for name, array in arrays.items()}

    def _rows(self) -> Iterator[tuple[tuple[Stage, int], tuple[Arrays, slice]]]:
        for population, arrays in self.populations.items():
            points, starts, counts = np.unique(arrays["point"], True, return_counts=True)
            for point, start, count in zip(points.tolist(), starts, counts, strict=True):
                yield (stage_of(population), point), (arrays, slice(start, start + count))

    def missing(self, population: Population) -> NDArray[np.bool_]:
        """Returns whether each member of a population is still to be trained, as `[members]`."""
        members = _member_ids(*population.identify(range(population.size)))
        done = self.populations.get(population.name)
        return ~np.isin(members, _member_ids(done["point"], done["seed"]) if done else [])


def stage_of(population: str) -> Stage:
    """Returns the stage of the population with this name."""
    return cast(Stage, population.partition("-")[0])


def select_group(prefix: str, arrays: Arrays) -> Arrays:
    """Returns the arrays whose names begin with `prefix/`, by the rest of their names."""
    start = f"{prefix}/"
    return {name.removeprefix(start): x for name, x in arrays.items() if name.startswith(start)}


def _member_ids(points: NDArray[Any], seeds: NDArray[Any]) -> NDArray[Any]:
    return points * 2**32 + seeds
