"""Training an experiment: its points are grouped by program, and each group is one population."""

import collections
import operator
import os
from collections.abc import Callable, Mapping
from typing import Any

import jax

from jaxrl import engine
from jaxrl.core import Agent, Env, InputError, Transition
from jaxrl.runs.config import read_config
from jaxrl.runs.data import read_data
from jaxrl.runs.experiment import Experiment, FitSettings, Settings, within
from jaxrl.runs.run import Run

Listener = Callable[[engine.Progress], None]


def train(
    env: Env | str | os.PathLike[str],
    agent: Agent | None = None,
    *,
    sweep: Mapping[str, Any] | None = None,
    evaluation: Mapping[str, Any] | None = None,
    progress: Listener | None = None,
    **settings: Any,
) -> Run:
    """Trains a population and grades each member's final greedy policy.

    Args:
      env, agent: what to train. Or give the name of a preset or a config file, and no agent.
      sweep: lists of values by key, as in `{"agent.gamma": [0.98, 0.99]}`; every combination runs.
      evaluation: the keys of a config's `[evaluation]` section.
      progress: called after each chunk, for example a `jaxrl.ProgressDisplay`.
      **settings: the keys at the top of a config: `steps`, `num_envs`, `seeds`, `seed` and
        `curve_points`.

    Raises:
      InputError: for any bad input, before compiling.
    """
    if isinstance(env, Env) and isinstance(agent, Agent):
        experiment = Experiment(env, agent, Settings(**settings), _grading(evaluation), sweep or {})
    elif isinstance(env, str | os.PathLike) and agent is None:
        experiment = read_config(env, settings | {"evaluation": evaluation or {}}, sweep)
    else:
        raise InputError(
            "train takes an environment and an agent, as in train(CartPole(), DQN(), steps=1000), "
            f"or a preset or config alone. It was given {env!r} and {agent!r}."
        )
    return run_experiment(experiment, progress)


def fit(
    env: Env,
    agent: Agent,
    data: Transition | Mapping[str, Any],
    *,
    sweep: Mapping[str, Any] | None = None,
    evaluation: Mapping[str, Any] | None = None,
    progress: Listener | None = None,
    **settings: Any,
) -> Run:
    """Like `train`, but learns from fixed data. `env` gives the spaces and the grading.

    Args:
      data: arrays with an entry for each sample: `observation`, `action`, `reward`,
        `next_observation` and `terminated`.
      **settings: `iterations` (1000), `seeds` (1), `seed` and `curve_points`.
    """
    if not (isinstance(env, Env) and isinstance(agent, Agent)):
        raise InputError("fit takes an environment, an agent and data, as in fit(env, TD(), data).")
    parts = FitSettings(**settings), _grading(evaluation), sweep or {}, read_data(env, data)
    return run_experiment(Experiment(env, agent, *parts), progress)


def _grading(evaluation: Mapping[str, Any] | None) -> engine.Evaluation:
    with within("evaluation"):
        return engine.Evaluation(**evaluation or {})


def run_experiment(experiment: Experiment, progress: Listener | None = None) -> Run:
    """Trains every point of a validated experiment."""
    if progress is not None and not callable(progress):
        raise InputError(
            f"progress should be a jaxrl.ProgressDisplay or a function, not {progress}."
        )
    points, seed, seeds = experiment.points, experiment.settings.seed, experiment.settings.seeds
    meter = engine.Meter(sum(point.plan.budget.steps for point in points) * seeds, progress)
    groups = collections.defaultdict(list)
    for index, point in enumerate(points):
        groups[point.plan, engine.signature((point.env, point.agent))].append(index)
    with meter.phase("compile"):  # all first, so that one too large is refused before any trains
        populations = [
            engine.Population(
                [(points[i].env, points[i].agent) for i in group],
                plan,
                seed,
                seeds,
                experiment.data,
            )
            for (plan, _), group in groups.items()
        ]

    by_point = {}
    for group, population in zip(groups.values(), populations, strict=True):
        trained = population.train(experiment.evaluation, meter)
        for position, index in enumerate(group):
            members = slice(position * seeds, (position + 1) * seeds)
            by_point[index] = jax.tree.map(operator.itemgetter(members), trained)
    devices = max((population.layout.devices for population in populations), key=len)
    return Run(
        experiment,
        trained=[by_point[index] for index in range(len(points))],
        seconds=meter.seconds,
        compilations=len(populations),
        device=devices[0].device_kind,
        devices=len(devices),
    )
