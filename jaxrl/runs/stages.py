"""The populations of a run's stages: the sweep, the random baseline, and the confirmation."""

import collections
import contextlib
from collections.abc import Iterable

from jaxrl import engine
from jaxrl.agents import REGISTRY, Random
from jaxrl.config.experiment import Experiment
from jaxrl.core import Agent, Env, InputError
from jaxrl.runs.results import Stage
from jaxrl.runs.spec import RunSpec

BASELINE_STEPS = 1000  # The baseline takes at most this many, where the score is training reward.


def populations(
    experiment: Experiment, spec: RunSpec, stage: Stage, points: Iterable[int]
) -> list[engine.Population]:
    """Groups points of a stage by compiled program. Each group is named `STAGE-NUMBER`."""
    groups: dict[tuple[engine.Plan, object], dict[int, tuple[Env, Agent]]]
    groups = collections.defaultdict(dict)
    for index in sorted(points):
        _, env, agent, plan = experiment.points[index]
        if stage == "baseline":
            steps = min(plan.steps, BASELINE_STEPS) if spec.rank_by == "training_reward" else 1
            agent, plan = Random(), engine.Plan(steps=steps)
        groups[plan, engine.signature((env, agent))][index] = env, agent
    fresh = range(spec.seeds, spec.seeds + spec.confirm_seeds)
    return [
        engine.Population(
            name=f"{stage}-{number}",
            points=group,
            plan=plan,
            evaluation=experiment.evaluation,
            seeds=fresh if stage == "confirm" else range(spec.seeds),
            seed=experiment.settings.seed,
            data=None if stage == "baseline" else experiment.data,
            check_observations=experiment.settings.check_observations,
        )
        for number, ((plan, _), group) in enumerate(groups.items())
    ]


def sweep(experiment: Experiment, spec: RunSpec) -> list[engine.Population]:
    """Returns the populations of all points, once any agent of the user's own has been checked."""
    made = populations(experiment, spec, "sweep", spec.points)
    for population in made:
        if type(population.agent) not in REGISTRY.values():  # Tracing ours too would take time.
            engine.check_agent_shapes(population.env, population.agent, population.plan.budget)
    return made


def baseline_points(experiment: Experiment, spec: RunSpec) -> list[int]:
    """Returns a point for each environment in which the random agent can act."""
    points = []
    if experiment.evaluation.baseline and any(x.agent != Random() for x in experiment.points):
        for point in set(spec.groups):
            with contextlib.suppress(InputError):
                Random().check_env(experiment.points[point].env)
                points.append(point)
    return points
