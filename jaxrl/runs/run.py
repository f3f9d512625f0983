"""What a finished run gives back."""

import dataclasses
import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from jaxrl import engine
from jaxrl.core import Policy
from jaxrl.runs import statistics
from jaxrl.runs.experiment import Experiment, Point

FORMAT = 1
DISTANCES = ("optimality_gap", "q_error", "value_error")  # from the exact values


@dataclasses.dataclass(frozen=True, repr=False)
class Run:
    """A trained population. Its lists have one entry for each point, in the sweep's order."""

    experiment: Experiment
    trained: list[engine.Trained]
    seconds: dict[Any, float]
    compilations: int
    device: str
    devices: int

    @property
    def curves(self) -> list[dict[str, NDArray[Any]]]:
        """Each curve by name as `[seeds, curve_points]`, and `steps` as `[curve_points]`.

        After `fit` the latter is `iterations`.
        """
        unit = self.experiment.settings.sweepable[0]
        return [
            {unit: np.array(point.plan.curve_ends) * point.plan.rollout_steps} | trained.curves
            for point, trained in zip(self.experiment.points, self.trained, strict=True)
        ]

    @property
    def policies(self) -> list[Policy]:
        """The final policies, with the seeds stacked on a leading axis for `vmap`."""
        return [trained.policies for trained in self.trained]

    def policy(self, point: int = 0, seed: int = 0) -> Policy:
        """The final policy of one member, by the index of its point and of its seed."""
        return jax.tree.map(lambda x: jnp.asarray(x[seed]), self.trained[point].policies)

    @functools.cached_property
    def summary(self) -> dict[str, Any]:
        """The results as plain JSON values; docs/reference.md describes them."""
        points = list(map(self._summarise, self.experiment.points, self.trained))
        steps = sum(point["steps"] for point in points) * self.experiment.settings.seeds
        return {
            "format": FORMAT,
            "rank_by": self.experiment.evaluation.rank_by,
            "gamma": self.experiment.evaluation.gamma,
            "device": self.device,
            "devices": self.devices,
            "seconds": self.seconds,
            "steps_per_second": steps / self.seconds["train"],
            "compilations": self.compilations,
            "points": points,
        }

    def _summarise(self, point: Point, trained: engine.Trained) -> dict[str, Any]:
        rank_by = str(self.experiment.evaluation.rank_by)
        scores = trained.results[rank_by]
        finite = scores[~trained.diverged]
        solved = None
        if point.env.solved_at is not None and rank_by == point.env.default_score:
            count = int(np.sum(finite >= point.env.solved_at))
            interval = statistics.wilson_interval(count, len(scores))
            solved = {"threshold": point.env.solved_at, "count": count, "interval": interval}
        summary = {
            "values": point.values,
            "steps": point.plan.budget.steps,
            "scores": scores,
            "mean": finite.mean() if len(finite) else None,
            "interval": statistics.t_interval(finite),
            "solved": solved,
            "diverged": trained.diverged.sum(),
        } | {name: trained.results.get(name) for name in DISTANCES}
        return plain(summary)


def plain(value: Any) -> Any:
    """A value as JSON has it: lists and Python numbers, with None for those that are not finite."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: plain(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [plain(entry) for entry in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if isinstance(value, int | str | None) else str(value)  # such as a map
