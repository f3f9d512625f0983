"""Setting up the exact grading of each cohort, where the environment has a model."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax import Array
from numpy.typing import NDArray

from jaxrl import planning
from jaxrl.core import Agent, Env

# Grading a member costs up to states x time limit. By default each point of the curves may spend
# this much, so small models are graded at every point and large ones at fewer.
WORK_FOR_A_POINT = 10**6


class Examiner:
    """Members with equal environments share one model and one solution."""

    def __init__(self, points: Sequence[tuple[Env, Agent]], gamma: float) -> None:
        self._envs, self._gamma = [env for env, _ in points], gamma
        self._own_gamma = np.array([getattr(agent, "gamma", gamma) for _, agent in points])
        self._is_drawn = self._envs[0].is_drawn
        numbers: dict[Env, int] = {}
        self._first_equal = np.array([numbers.setdefault(x, i) for i, x in enumerate(self._envs)])
        limits = [env.step_limit for env in self._envs]
        self._limits = None if limits[0] is None else np.array(limits)
        self._latest: tuple[bytes, planning.Problems] | None = None

    def every(self, states: int) -> int:
        """The default for `evaluation.every`."""
        limit = 1 if self._limits is None else min(int(self._limits.max()), 100 * states)
        return -(-states * limit // WORK_FOR_A_POINT)

    def grader(self, points: NDArray[Any], envs: Env, keys: Array) -> planning.Grader:
        """For members of these points. `envs` and the keys of their draws may have more rows."""
        if self._is_drawn:
            drawn = jax.tree.map(lambda x: x[: len(points)], jax.device_get(_draw(envs, keys)))
            problems, problem = planning.Problems(planning.models_of(drawn)), np.arange(len(points))
        else:
            distinct, problem = np.unique(self._first_equal[points], return_inverse=True)
            problems = self._problems(distinct)
        limits = None if self._limits is None else self._limits[points]
        return planning.Grader(problems, problem, self._gamma, self._own_gamma[points], limits)

    def _problems(self, points: NDArray[Any]) -> planning.Problems:
        if self._latest is None or self._latest[0] != points.tobytes():
            envs = jax.tree.map(lambda *leaves: np.stack(leaves), *(self._envs[i] for i in points))
            self._latest = points.tobytes(), planning.Problems(planning.models_of(envs))
        return self._latest[1]


@jax.jit
def _draw(envs: Env, keys: Array) -> Env:
    return jax.vmap(lambda env, key: env.draw(key))(envs, keys)
