"""What a run is asked to do, and the points that this expands to."""

import contextlib
import dataclasses
import itertools
import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from jaxrl import engine
from jaxrl.core import Agent, Env, FieldError, Fields, Transition, field
from jaxrl.core.errors import suggest
from jaxrl.core.fields import check_used, declarations
from jaxrl.runs import registry

MAX_MEMBERS = 1_000_000


class Seeds(Fields):
    seeds: int = field(8, ge=1, le=MAX_MEMBERS, help="Members for each point.")
    seed: int = field(0, ge=0, le=2**32 - 1, help="The number that all randomness derives from.")


class Settings(Seeds, engine.Duration):
    """The keys at the top of a config."""

    sweepable = ("steps", "num_envs")  # the first is what the run counts

    def plan(self, agent: Agent) -> engine.Plan:
        return engine.Plan.of(agent, self)


class FitSettings(Seeds):
    """The keywords of `jaxrl.fit`."""

    seeds: int = 1
    iterations: int = field(1000, ge=1, le=2**53, help="Passes of the agent over the data.")
    curve_points: int = field(50, ge=1, le=100_000, help="Most points on each learning curve.")

    sweepable = ("iterations",)

    def plan(self, agent: Agent) -> engine.Plan:
        return engine.Plan(self.iterations, 1, 1, min(self.curve_points, self.iterations))


class Point(NamedTuple):
    """One setting of the hyperparameters. `values` holds the swept ones."""

    values: dict[str, Any]
    env: Env
    agent: Agent
    plan: engine.Plan


@dataclasses.dataclass
class Experiment:
    """A validated request: making one checks every point, and compiles nothing."""

    env: Env
    agent: Agent
    settings: Settings | FitSettings
    evaluation: engine.Evaluation
    sweep: Mapping[str, Any]
    data: Transition | None = None  # to learn from, in place of playing
    points: list[Point] = dataclasses.field(init=False, repr=False)

    def __post_init__(self) -> None:
        grid = {key: self._swept_values(key, values) for key, values in self.sweep.items()}
        members = math.prod(map(len, grid.values())) * self.settings.seeds
        if members > MAX_MEMBERS:
            raise FieldError(
                "sweep", f"makes {members:,} members. Lower it or seeds to {MAX_MEMBERS:,} in all."
            )
        self.points = [
            self._point(dict(zip(grid, values, strict=True)))
            for values in itertools.product(*grid.values())
        ]
        for section in ("env", "agent"):
            with within(section):
                check_used([getattr(point, section) for point in self.points])
        self.evaluation = self._resolve_evaluation()

    def _swept_values(self, key: str, values: Any) -> list[Any]:
        parts = {"env": self.env, "agent": self.agent}
        keys = list(self.settings.sweepable)
        keys += [f"{part}.{name}" for part in parts for name in declarations(type(parts[part]))]
        if key in ("env.name", "agent.name"):
            raise FieldError(key, "cannot be swept. Train each in a run of its own.")
        if key not in keys:
            raise FieldError(key, f"cannot be swept. {suggest(key, keys)}")
        values = values.tolist() if hasattr(values, "tolist") else values
        if not isinstance(values, list | tuple | range) or not values:
            raise FieldError(key, f"is swept, so it needs a list of values, not {values!r}.")
        return list(values)

    def _point(self, values: dict[str, Any]) -> Point:
        parts: dict[str, Any] = {"env": self.env, "agent": self.agent, "": self.settings}
        for section, part in parts.items():
            names = {key: key.rpartition(".")[2] for key in values if _section(key) == section}
            if names:
                with within(section):
                    parts[section] = part.replace(**{names[key]: values[key] for key in names})
                values |= {key: getattr(parts[section], names[key]) for key in names}
        env, agent, settings = parts.values()
        plan = settings.plan(agent)
        try:
            engine.check(env, agent, plan, fitting=self.data is not None)
        except engine.UnfitError as error:
            fitting = ", ".join(registry.fitting_agents(env)) or "none of the built-in ones"
            raise FieldError("agent.name", f"{error} Agents that fit: {fitting}.") from None
        return Point(values, env, agent, plan)

    def _resolve_evaluation(self) -> engine.Evaluation:
        """The evaluation with its defaults filled in: one gamma and one score for the whole run."""
        gamma, rank_by = self.evaluation.gamma, self.evaluation.rank_by
        if gamma is None:
            usual = 0.0 if self.env.step_limit is None else 0.99  # for an agent that has none
            gamma = max(getattr(point.agent, "gamma", usual) for point in self.points)
        scores = {rank_by or point.env.default_score for point in self.points}
        if len(scores) > 1:
            choices = " or ".join(sorted(scores))
            raise FieldError("evaluation.rank_by", f"differs between points. Set it to {choices}.")
        if self.env.step_limit is None and scores != {"training_reward"}:
            raise FieldError(
                "evaluation.rank_by", "needs episodes, and there are none. Use 'training_reward'."
            )
        if self.data is not None and scores == {"training_reward"}:
            raise FieldError(
                "evaluation.rank_by", "needs a score from episodes: fit plays no step."
            )
        return self.evaluation.replace(gamma=gamma, rank_by=scores.pop())


@contextlib.contextmanager
def within(section: str) -> Iterator[None]:
    """Qualifies the key of a `FieldError` with the section that it belongs to."""
    try:
        yield
    except FieldError as error:
        error.key = f"{section}.{error.key}".lstrip(".")
        raise


def _section(key: str) -> str:
    return key.rpartition(".")[0]
