"""What is kept of finished members, as flat named arrays with a row for each member.

A *batch* is the members of one stage that share a program. It has the arrays `point`, `seed` and
`diverged`, and others under `result/`, `curve/` and `policy/`.
"""

import collections
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Stage = Literal["sweep", "baseline", "confirm"]
Arrays = dict[str, NDArray[Any]]


class Results:
    """The members that have finished so far."""

    def __init__(self) -> None:
        self._parts: dict[str, list[Arrays]] = collections.defaultdict(list)
        self._index: dict[tuple[str, int], tuple[str, slice]] | None = None

    def add(self, batch: str, arrays: Arrays) -> None:
        """A batch's name is its stage, a hyphen and a number."""
        self._parts[batch].append(arrays)
        self._index = None

    @property
    def batches(self) -> dict[str, Arrays]:
        """Each in order of point and seed, with no member twice."""
        for batch, parts in self._parts.items():
            if len(parts) > 1:
                members = np.concatenate([part["point"] * 2**32 + part["seed"] for part in parts])
                order = np.unique(members, return_index=True)[1]
                names = list(parts[0])
                # One array at a time, so that no more than one is in memory twice.
                merged = {x: np.concatenate([part.pop(x) for part in parts])[order] for x in names}
                self._parts[batch] = [merged]
        return {batch: parts[0] for batch, parts in self._parts.items()}

    def of(self, stage: Stage, point: int) -> Arrays:
        """The finished members of a point, or nothing."""
        if self._index is None:
            self._index = {}
            for batch, arrays in self.batches.items():
                points, starts, counts = np.unique(arrays["point"], True, return_counts=True)
                for index, start, count in zip(points.tolist(), starts, counts, strict=True):
                    self._index[batch.partition("-")[0], index] = batch, slice(start, start + count)
        if (stage, point) not in self._index:
            return {}
        batch, rows = self._index[stage, point]
        return {name: array[rows] for name, array in self._parts[batch][0].items()}


def under(prefix: str, arrays: Arrays) -> Arrays:
    """Those whose names begin with `prefix/`, without it."""
    start = f"{prefix}/"
    return {name.removeprefix(start): x for name, x in arrays.items() if name.startswith(start)}
