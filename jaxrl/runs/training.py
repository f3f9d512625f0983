"""Starting, resuming and loading runs."""

import contextlib
import logging
import os
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import jax

from jaxrl import engine
from jaxrl.config import registry
from jaxrl.config.data import Data
from jaxrl.config.experiment import Experiment
from jaxrl.config.reading import read_config
from jaxrl.config.recording import Recording
from jaxrl.config.request import Request, dotted, dotted_points, dotted_sweep
from jaxrl.core import Agent, Env, FiniteModel, InputError
from jaxrl.core.errors import RunError
from jaxrl.runs import cluster
from jaxrl.runs.batches import Batch, batches
from jaxrl.runs.estimate import Estimate
from jaxrl.runs.keeper import Keeper, Listener
from jaxrl.runs.outline import Outline
from jaxrl.runs.results import Results
from jaxrl.runs.run import Run
from jaxrl.runs.stages import local_trainer, run_stages
from jaxrl.runs.store import migrations
from jaxrl.runs.store.directory import Directory, versions
from jaxrl.runs.store.lock import locked
from jaxrl.runs.summary import no_better_than_random, unknown_costs

Place = str | os.PathLike[str]

logger = logging.getLogger("jaxrl")


def train(
    env: Env | Place,
    agent: Agent | None = None,
    *,
    sweep: Mapping[str, Any] | None = None,
    points: Mapping[str, Mapping[str, Any]] | None = None,
    out: Place | None = None,
    ray: str | None = None,
    progress: Listener | None = None,
    **settings: Any,
) -> Run:
    """Trains a population and grades each member's final greedy policy.

    Args:
      env, agent: what to train. Or give the name of a preset or a config file, and no agent.
      sweep: lists or ranges by key, as in `{"agent.gamma": [0.98, 0.99]}` or
        `{"agent.learning_rate": {"log_uniform": [1e-4, 1e-2]}}`.
      points: changes by name, as in `{"plain": {"agent.double": False}, "table": {"agent": a}}`.
      out: a new run directory. Without one the run lives in memory, and cannot be resumed.
      ray: the address of a running Ray cluster.
      progress: called after each chunk, for example a `jaxrl.ProgressDisplay`.
      **settings: the keys at the top of a config, such as `steps`, `num_envs`, `seeds` and `seed`,
        and `evaluation` with the keys of that section.

    Raises:
      InputError: for any bad input, before compiling.
    """
    if isinstance(env, Env) and isinstance(agent, Agent):
        experiment = _experiment(env, agent, settings, sweep, points)
    elif isinstance(env, str | os.PathLike) and agent is None:
        experiment = read_config(env, settings, sweep, points)
    else:
        raise InputError(
            "train takes an environment and an agent, as in train(CartPole(), DQN(), steps=1000), "
            f"or a preset or config alone. "
            f"It was given {type(env).__name__} and {type(agent).__name__}."
            + " A model becomes an environment with envs.Table.of."
            * isinstance(env, FiniteModel)
        )
    return Launch(experiment, out).start(progress, ray)


def fit(
    env: Env,
    agent: Agent,
    data: Data,
    *,
    sweep: Mapping[str, Any] | None = None,
    points: Mapping[str, Mapping[str, Any]] | None = None,
    out: Place | None = None,
    ray: str | None = None,
    progress: Listener | None = None,
    **settings: Any,
) -> Run:
    """Like `train`, but learns from fixed data. `env` gives the spaces and the grading.

    Args:
      data: a .npz file or a dict, such as `collect` gives, of arrays with an entry for each sample:
        `observation`, `action`, `reward`, `next_observation` and `terminated`.
      **settings: as for `train`, with `iterations` (1000) in place of `steps`, and one seed.
    """
    if not (isinstance(env, Env) and isinstance(agent, Agent)) or data is None:
        raise InputError(
            "fit takes an environment, an agent and data, as in fit(env, NFQ(), data)."
        )
    return Launch(_experiment(env, agent, settings, sweep, points, data), out).start(progress, ray)


def load(directory: Place, *, force: bool = False) -> Run:
    """A run from its directory, finished or not.

    Args:
      force: give its policies although your own code has changed since.
    """
    return Directory(Path(directory)).read(force)


def resume(
    directory: Place,
    *,
    ray: str | None = None,
    force: bool = False,
    progress: Listener | None = None,
) -> Run:
    """Finishes a run that was cut short. One that has finished is just loaded.

    Args:
      force: go on although your own code has changed since.
    """
    folder = Directory(Path(directory))
    then = folder.document["versions"]
    if (folder.path / "results.npz").exists() and folder.is_complete(run := folder.read(force)):
        return run
    with locked(folder.path):
        run = folder.read(force)
        if run.finished:
            folder.finish(run)
            return run
        _check_unchanged(run)
        if changed := [f"{x} {then[x]}" for x, now in versions().items() if then.get(x) != now]:
            logger.warning(
                "The run began with %s, so it may round differently.", ", ".join(changed)
            )
        migrations.checkpoints(folder.path / "checkpoints", folder.checkpoints)
        sweep = _sweep(run.experiment, run.outline)
        with _cluster(ray, run.experiment):
            return _complete(run, sweep, folder, progress, ray)


class Launch:
    """A run that is checked, and known to fit, but has not begun."""

    def __init__(self, experiment: Experiment, out: Place | None, numbered: bool = False) -> None:
        """With `numbered`, a name that is taken gets a number and is not refused."""
        self._experiment, self._outline = experiment, Outline.of(experiment)
        self.directory, self._numbered = None if out is None else Directory(Path(out)), numbered
        if self.directory:
            self._recording = Recording(experiment)
            if not numbered:
                self.directory.check_new()
        self._meter = engine.Meter()
        with self._meter.phase("compile"):
            self._sweep = _sweep(experiment, self._outline)
            self.estimate = Estimate.of(self._outline, self._sweep)
        self.estimate.check(None if out is None else Path(out))

    def start(self, progress: Listener | None = None, ray: str | None = None) -> Run:
        if progress is not None and not callable(progress):
            raise InputError(f"progress should be a ProgressDisplay or a function, not {progress}.")
        costs = unknown_costs() | {
            "device": jax.local_devices()[0].device_kind,
            "seconds": self._meter.seconds,
        }
        with _cluster(ray, self._experiment):
            if self.directory and self._numbered:
                self.directory = Directory.claim(self.directory.path)
            directory = self.directory
            path = directory.path if directory else None
            run = Run(self._outline, Results(), costs, False, path, lambda: self._experiment)
            with locked(directory.path) if directory else contextlib.nullcontext():
                if directory:
                    directory.begin(self._recording, self._outline, costs)
                return _complete(run, self._sweep, directory, progress, ray)


def _experiment(
    env: Env, agent: Agent, settings: Any, sweep: Any, points: Any, data: Any = None
) -> Experiment:
    values = dotted({"env": env, "agent": agent} | settings)
    return Experiment(
        Request(values, dotted_sweep(sweep or {}), dotted_points(points or {}, values), data)
    )


def _check_unchanged(run: Run) -> None:
    """What is left to train must go with what has been trained."""
    now = Outline.of(run.experiment)
    counts = {"plans": f"{now.unit}, num_envs or curve_points"}
    for name in ("plans", "seeds", "confirm_points", "confirm_seeds", "rank_by", "gamma"):
        if getattr(now, name) != getattr(run.outline, name):
            raise InputError(
                f"{run.directory}/run.json: {counts.get(name, name)} changed since the run began. "
                "Restore it."
            )


def _sweep(experiment: Experiment, outline: Outline) -> list[Batch]:
    sweep = batches(experiment, outline, "sweep", list(range(len(experiment.points))))
    for population in (batch.population for batch in sweep):
        env, agent = population.points[0]
        if type(agent) not in registry.BUILT_IN["agent"].values():  # tracing it twice takes time
            engine.check_agent_shapes(env, agent, population.plan.budget)
    return sweep


def _cluster(
    address: str | None, experiment: Experiment
) -> contextlib.AbstractContextManager[None]:
    return contextlib.nullcontext() if address is None else cluster.joined(address, experiment)


def _complete(
    run: Run,
    sweep: list[Batch],
    directory: Directory | None,
    progress: Listener | None,
    ray: str | None,
) -> Run:
    experiment = run.experiment
    keeper = Keeper(
        directory, run.members, run.costs, progress, experiment.settings.checkpoint_seconds
    )
    with _resumable(directory), keeper.catching_signals():
        trainer = (
            local_trainer(keeper) if ray is None else cluster.cluster_trainer(experiment, keeper)
        )
        run_stages(experiment, run.outline, sweep, keeper, trainer)
        finished = Run(
            run.outline, run.members, keeper.costs, True, run.directory, lambda: experiment
        )
        if directory:
            directory.finish(finished)
    if remark := no_better_than_random(finished.summary):
        logger.warning(remark)
    return finished


@contextlib.contextmanager
def _resumable(directory: Directory | None) -> Iterator[None]:
    try:
        yield
    except (KeyboardInterrupt, RunError) as error:
        if directory:
            error.add_note(f"Go on with: jaxrl resume {shlex.quote(str(directory.path))}")
        raise
