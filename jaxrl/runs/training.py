"""Starting, resuming and loading runs."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jaxrl.config.data import Data
from jaxrl.config.reading import make_experiment, read_config
from jaxrl.core import Agent, Env, FiniteModel, InputError
from jaxrl.engine import Listener
from jaxrl.runs.run import Run
from jaxrl.runs.runner import Runner
from jaxrl.runs.store.directory import Directory
from jaxrl.runs.store.lock import locked

PathLike = str | os.PathLike[str]


def train(
    env: Env | PathLike,
    agent: Agent | None = None,
    *,
    sweep: Mapping[str, Any] | None = None,
    points: Mapping[str, Mapping[str, Any]] | None = None,
    out: PathLike | None = None,
    ray: str | None = None,
    progress: Listener | None = None,
    **settings: Any,
) -> Run:
    """Trains a population, and evaluates each member's final greedy policy.

    Args:
        env: The environment. Or else the name of a preset or the path of a config, with no agent.
        agent: The agent.
        sweep: Lists or ranges of values by key, as in `{"agent.gamma": [0.98, 0.99]}` or
            `{"agent.learning_rate": {"log_uniform": [1e-4, 1e-2]}}`.
        points: Named sets of changes, as in
            `{"plain": {"agent.double": False}, "table": {"agent": QLearning()}}`.
        out: A new run directory. Without one the run lives in memory, and cannot be resumed.
        ray: The address of a running Ray cluster to train on, as `"HOST:PORT"` or `"auto"`.
        progress: A callback that gets a `Progress` a few times a second, such as a
            `ProgressDisplay`.
        **settings: The keys at the top of a config, such as `steps`, `num_envs`, `seeds` and
            `seed`, and `evaluation` with a dictionary of the keys of that section.

    Returns:
        The finished run, with its scores, learning curves and policies.

    Raises:
        InputError: If any input is not valid, before compiling; or if the environment gives an
            observation that is not finite or is outside its space.

    Examples:
        >>> import jaxrl
        >>> env, agent = jaxrl.envs.FrozenLake(), jaxrl.agents.QLearning()
        >>> run = jaxrl.train(env, agent, steps=1000, seeds=2, curve_points=5)
        >>> run.curves[0]["reward"].shape
        (2, 5)
    """
    if isinstance(env, Env) and isinstance(agent, Agent):
        experiment = make_experiment(env, agent, settings, sweep, points)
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
    return Runner(experiment, out).run(progress, ray)


def fit(
    env: Env,
    agent: Agent,
    data: Data,
    *,
    sweep: Mapping[str, Any] | None = None,
    points: Mapping[str, Mapping[str, Any]] | None = None,
    out: PathLike | None = None,
    ray: str | None = None,
    progress: Listener | None = None,
    **settings: Any,
) -> Run:
    """Trains a population on fixed data (offline RL), and evaluates its final greedy policies.

    Args:
        env: The environment, which gives the spaces and is used only for evaluation.
        agent: An agent that can learn from fixed data, such as `NFQ` or `TD`.
        data: A dictionary such as `collect` returns, or the path of a .npz file. It holds the
            arrays `observation`, `action`, `reward`, `next_observation` and `terminated`, each as
            `[samples, ...]`.
        sweep: Lists or ranges of values by key, as for `train`.
        points: Named sets of changes, as for `train`.
        out: A new run directory. Without one the run lives in memory, and cannot be resumed.
        ray: The address of a running Ray cluster to train on.
        progress: A callback that gets a `Progress` a few times a second.
        **settings: As for `train`, but with `iterations` (by default 1000) in place of `steps` and
            `num_envs`, and with one seed by default.

    Returns:
        The finished run, whose curves count `iterations`.

    Raises:
        InputError: If any input is not valid, before compiling.

    Examples:
        >>> import jaxrl
        >>> env = jaxrl.envs.RandomWalk()
        >>> run = jaxrl.fit(env, jaxrl.agents.TD(), jaxrl.collect(env, steps=200), iterations=3)
        >>> run.curves[0]["iterations"].tolist()
        [1, 2, 3]
    """
    if not (isinstance(env, Env) and isinstance(agent, Agent)) or data is None:
        raise InputError(
            "fit takes an environment, an agent and data, as in fit(env, NFQ(), data)."
        )
    experiment = make_experiment(env, agent, settings, sweep, points, data)
    return Runner(experiment, out).run(progress, ray)


def load(directory: PathLike, *, force: bool = False) -> Run:
    """Reads a run from its directory, whether it has finished or not.

    Args:
        directory: The run directory.
        force: Whether to give the run's policies although your own code has changed since.

    Returns:
        The run. If it is unfinished, it holds the members that have finished.

    Raises:
        InputError: If the directory holds no run, or a damaged or edited one.
    """
    return Directory(Path(directory)).read(force)


def resume(
    directory: PathLike,
    *,
    ray: str | None = None,
    force: bool = False,
    progress: Listener | None = None,
) -> Run:
    """Finishes a run that was interrupted. A run that has finished is only loaded.

    Args:
        directory: The run directory.
        ray: The address of a running Ray cluster to train on.
        force: Whether to resume although your own code has changed since the run began.
        progress: A callback that gets a `Progress` a few times a second.

    Returns:
        The finished run.

    Raises:
        InputError: If the directory holds no run or is in use by another process, or if the run's
            settings, input files or code have changed.
    """
    folder = Directory(Path(directory))
    if folder.finished and folder.is_complete(run := folder.read(force)):
        return run
    with locked(folder.path):
        run = folder.read(force)
        if run.finished:
            folder.finish(run)
            return run
        folder.prepare_resume(run)
        return Runner(run.experiment, folder.path, resumed=run).run(progress, ray)
