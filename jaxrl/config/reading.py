"""Reads a TOML config and its overrides into an `Experiment`."""

import dataclasses
import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jaxrl.config import registry
from jaxrl.config.experiment import Experiment, within
from jaxrl.config.import_guard import outside_runs
from jaxrl.config.request import Request, dotted, dotted_points, dotted_sweep
from jaxrl.core import Agent, Env, FieldError, InputError
from jaxrl.core.errors import UnusedFieldError, suggest
from jaxrl.core.fields import PointedThousands, declarations


@outside_runs()
def read_config(
    source: str | os.PathLike[str],
    overrides: Mapping[str, Any] | None = None,
    sweep: Mapping[str, Any] | None = None,
    points: Mapping[str, Any] | None = None,
) -> Experiment:
    """Reads a preset or a config file, and applies overrides to it.

    Args:
        source: The name of a preset, or the path of a TOML file.
        overrides: Values by dotted key, such as `{"agent.gamma": 0.9}`. A key that is set here is
            no longer swept. If an override, such as another agent or another kind of exploration,
            leaves a field of the file without effect, that field is dropped.
        sweep: Lists or ranges by dotted key, which are added to the file's sweep.
        points: Named points, which are added to the file's points.

    Returns:
        The validated experiment.

    Raises:
        InputError: If the config cannot be read, or a key or a value is invalid.
    """
    table, values = _read_toml(source), dotted(overrides or {})
    data = values.pop("data", None) or (
        "data" in table and Path(source).parent / str(table["data"])
    )
    table.pop("data", None)
    points = dotted_points(points or {}, dotted(table) | values)
    given = Request(values, dotted_sweep(sweep or {}), points, data or None)
    if both := given.values.keys() & given.sweep.keys():
        raise FieldError(min(both), "is both set and swept. Choose one.")
    overridden = {*given.values, *given.varied}
    try:
        own = Request(
            {}, dotted_sweep(_table(table, "sweep")), dotted_points(_table(table, "points"))
        )
        own = _with_files(
            dataclasses.replace(own, values=dotted(table)), given, Path(source).parent
        )
        dropped = _displaced(own, given)
        while True:
            try:
                return Experiment(_merged(own, given, dropped))
            except UnusedFieldError as error:
                switch = f"{error.key.partition('.')[0]}.{error.switch}"
                if error.key in overridden | dropped or switch not in overridden:
                    raise
                dropped.add(error.key)
    except FieldError as error:
        if error.key in overridden:
            raise
        changed = " with your changes" * any(x.startswith(("env.", "agent.")) for x in overridden)
        raise InputError(f"{source}{changed}: {error}") from None


def make_experiment(
    env: Env, agent: Agent, settings: Any, sweep: Any, points: Any, data: Any = None
) -> Experiment:
    """Returns the experiment that the arguments of `jaxrl.train` or `jaxrl.fit` describe."""
    values = dotted({"env": env, "agent": agent} | settings)
    sweep, points = dotted_sweep(sweep or {}), dotted_points(points or {}, values)
    return Experiment(Request(values, sweep, points, data))


def read_env(name: str, overrides: Mapping[str, Any]) -> Env:
    """Builds an environment from its name, a map file or a transition table.

    Args:
        name: An environment name, or the path of a map (.txt) or a table (.csv or .tsv).
        overrides: Field values by dotted key. Every key must start with `env.`.

    Returns:
        The environment.

    Raises:
        InputError: If the name, the file or an override is invalid.
    """
    suffix = Path(name).suffix.lower()
    values: dict[str, Any] = {"name": name}
    if suffix == ".txt":
        values = {"name": "gridworld", "map": Path(name)}
    elif suffix in (".csv", ".tsv"):
        values = {"name": "table", "file": Path(name)}
    elif registry.canonical(name) not in registry.BUILT_IN["env"] and os.path.isfile(name):  # noqa: PTH113
        raise InputError(f"{name}: a map's name should end in .txt, and a table's in .csv.")
    for key, value in overrides.items():
        if not key.startswith("env."):
            fix = (
                f"--{key.rpartition('.')[2]}"
                if key.endswith(("gamma", "horizon"))
                else f"env.{key}"
            )
            raise FieldError(key, f"only fields of the environment can be set here. Use {fix}.")
        values[key.removeprefix("env.")] = value
    cls = registry.find("env", values.pop("name"))
    try:
        with within("env"):
            return cls(**values)
    except FieldError as error:
        if error.problem.startswith(str(Path(name))):  # The message already names the file.
            raise InputError(error.problem) from None
        raise


def read_agent(name: str, overrides: Mapping[str, Any]) -> Agent:
    """Builds the named agent, with overrides by dotted key such as `agent.gamma`."""
    cls = registry.find("agent", name)
    with within("agent"):
        return cls(**{key.removeprefix("agent."): value for key, value in overrides.items()})


def parse_toml(text: str) -> dict[str, Any]:
    """Parses TOML, and marks floats such as `100.000` whose point may separate thousands."""
    return tomllib.loads(text, parse_float=PointedThousands.parse)


def _read_toml(source: str | os.PathLike[str]) -> dict[str, Any]:
    presets = registry.presets()
    file = presets.get(registry.canonical(source), Path(source))
    try:
        return parse_toml(file.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        near = suggest(source, [*presets, *map(str, Path(source).parent.glob("*.toml"))])
        raise InputError(f"{source}: there is no such preset or file. {near}") from None
    except OSError as error:
        raise InputError(f"{source}: cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{source}: is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{source}: is not valid TOML: {error}. "
            'Lines look like [agent], gamma = 0.99 or name = "dqn".'
        ) from None


def _table(table: dict[str, Any], section: str) -> Any:
    if not isinstance(inner := table.pop(section, {}), Mapping):
        raise FieldError(section, f"should be a section, such as [{section}].")
    return inner


def _classes(section: Any, *requests: Request) -> list[Any]:
    """Returns the environment or agent classes that the requests name."""
    key, names = f"{section}.name", []
    for request in requests:
        names += [x[key] for x in (request.values, *request.points.values()) if key in x]
        names += swept if isinstance(swept := request.sweep.get(key), list | tuple) else []
    return [registry.find(section, name) for name in names]


def _displaced(own: Request, given: Request) -> set[str]:
    """Returns the file's keys that are overridden, or that a newly chosen class lacks."""
    dropped = {*given.values, *given.sweep}
    for section in registry.BUILT_IN:
        if f"{section}.name" in dropped:
            kept = {x for cls in _classes(section, given) for x in declarations(cls)}
            lost = {x for cls in _classes(section, own) for x in declarations(cls)} - kept
            dropped |= {f"{section}.{name}" for name in lost}
    return dropped


def _merged(own: Request, given: Request, dropped: set[str]) -> Request:
    values, sweep = (
        {key: value for key, value in table.items() if key not in dropped}
        for table in (own.values, own.sweep)
    )
    if (
        not any(isinstance(x, Mapping) for x in (sweep | given.sweep).values())
        and sweep != own.sweep
    ):
        values.pop("samples", None)
    return Request(
        values | given.values, sweep | given.sweep, own.points | given.points, given.data
    )


def _with_files(own: Request, given: Request, folder: Path) -> Request:
    """Reads the files that the config names, resolving their paths relative to the config."""
    for section in registry.BUILT_IN:
        fields = {
            f"{section}.{name}": declared
            for cls in reversed(_classes(section, given, own))
            for name, declared in declarations(cls).items()
            if declared.read and f"{section}.{name}" not in given.values | given.sweep
        }
        with within(section):
            for key, declared in fields.items():
                for table in (own.values, *own.points.values()):
                    if key in table:
                        table[key] = declared.validate(table[key], folder)
                if isinstance(own.sweep.get(key), list):
                    own.sweep[key] = [declared.validate(x, folder) for x in own.sweep[key]]
    return own
