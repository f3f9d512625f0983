"""How much training goes into one call of the compiled program."""

import contextlib
import itertools
import time
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from jaxrl.engine import programs

# Long enough to hide the dispatch, short enough for progress and Ctrl-C. A chunk is a whole number
# of stretches, so its length changes no result.
CHUNK_SECONDS = 0.25


class Pace:
    """Sizes each chunk by how long the one before it took."""

    def __init__(self) -> None:
        self._rollouts = 0.0

    def chunks(self, stretches: Iterable[tuple[int, int]]) -> Iterator[NDArray[np.int32]]:
        """Groups stretches into `[stretches, 2]` arrays."""
        remaining = iter(stretches)
        while True:
            chunk, rollouts = [], 0
            for stretch in itertools.islice(remaining, programs.STRETCHES):
                chunk.append(stretch)
                rollouts += stretch[1]
                if rollouts >= self._rollouts:
                    break
            if not chunk:
                return
            yield np.array(chunk, np.int32)

    @contextlib.contextmanager
    def timing(self, chunk: NDArray[np.int32]) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self._rollouts = int(chunk[:, 1].sum()) * CHUNK_SECONDS / (time.perf_counter() - started)
