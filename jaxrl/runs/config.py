"""Reading a TOML config, with overrides, into an `Experiment`."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jaxrl.core import Env, FieldError, InputError
from jaxrl.core.errors import IdleError, suggest
from jaxrl.core.fields import declarations
from jaxrl.engine import Evaluation
from jaxrl.runs import registry
from jaxrl.runs.experiment import Experiment, Settings, within

SECTIONS = ("env", "agent", "evaluation", "sweep")


def read_config(
    source: str | os.PathLike[str],
    overrides: Mapping[str, Any] | None = None,
    sweep: Mapping[str, Any] | None = None,
) -> Experiment:
    """Reads a preset by name, or a file.

    Args:
      overrides: values by dotted key, such as `{"agent.gamma": 0.9}`. A key that is set here is
        no longer swept. If it names another agent or environment, that one keeps those of the
        file's fields that it has too. A field of the file that it leaves without effect is dropped.
      sweep: lists of values by dotted key, added to the file's own sweep.
    """
    overrides, sweep = _dotted(overrides or {}), _dotted(sweep or {})
    if both := overrides.keys() & sweep.keys():
        raise FieldError(min(both), "is both set and swept. Choose one.")
    values = _dotted(_read_toml(source))
    try:
        values = {key: value for key, value in values.items() if _survives(key, values, overrides)}
        given = overrides | {f"sweep.{key}": sweep[key] for key in sweep}
        while True:
            try:
                return _build(values, given, Path(source).parent)
            except IdleError as error:  # the file's epsilon, say, once exploration is changed
                switch = f"{error.key.partition('.')[0]}.{error.switch}"
                if error.key not in values or switch not in overrides | sweep:
                    raise
                del values[error.key]
    except FieldError as error:
        if error.key in overrides | sweep:
            raise
        raise InputError(f"{source}: {error}") from None


def _read_toml(source: str | os.PathLike[str]) -> dict[str, Any]:
    presets = registry.presets()
    file = presets.get(registry.canonical(source), Path(source))
    try:
        return tomllib.loads(file.read_text(encoding="utf-8-sig"))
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


def _dotted(table: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested tables as one, by dotted key."""
    flat: dict[str, Any] = {}
    for key, value in table.items():
        nested = isinstance(value, Mapping)
        flat |= _dotted(value, f"{prefix}{key}.") if nested else {f"{prefix}{key}": value}
    return flat


def _survives(key: str, values: dict[str, Any], overrides: dict[str, Any]) -> bool:
    """Whether a key of the file still applies, given the overrides."""
    key = key.removeprefix("sweep.")
    if key in overrides:
        return False
    for section in registry.BUILT_IN:
        new, old = overrides.get(f"{section}.name"), values.get(f"{section}.name")
        if new is not None and new != old and key.startswith(f"{section}."):
            return key.removeprefix(f"{section}.") in declarations(registry.find(section, new))
    return True


def read_env(name: str, overrides: Mapping[str, Any]) -> Env:
    """An environment by name, or that of a map (.txt) or a table (.csv or .tsv)."""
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
        if error.problem.startswith(str(Path(name))):  # the file's own message says it all
            raise InputError(error.problem) from None
        raise


def _build(from_file: dict[str, Any], given: dict[str, Any], folder: Path) -> Experiment:
    tables: dict[str, dict[str, Any]] = {section: {} for section in ("", *SECTIONS)}
    for key, value in (from_file | given).items():
        section, _, name = key.partition(".") if "." in key else ("", "", key)
        if section not in tables:
            raise FieldError(key, f"there is no section [{section}]. {suggest(section, SECTIONS)}")
        if key in SECTIONS:
            raise FieldError(key, f"is a section. Set a key inside it, as in {key}.KEY = VALUE.")
        tables[section][name] = value

    classes = {
        name: registry.find(name, tables[name].pop("name", None)) for name in ("env", "agent")
    }
    classes |= {"": Settings, "evaluation": Evaluation}
    keys = [f"{section}.{name}" for section in classes for name in declarations(classes[section])]
    keys = [key.lstrip(".") for key in keys]
    for section in registry.BUILT_IN:  # a path in the file is relative to the file
        for name, declared in declarations(classes[section]).items():
            key, own = f"{section}.{name}", from_file.keys() - given.keys()
            with within(section):
                if declared.read and key in own:
                    tables[section][name] = declared.validate(from_file[key], folder)
                if (
                    declared.read
                    and f"sweep.{key}" in own
                    and isinstance(tables["sweep"][key], list)
                ):
                    tables["sweep"][key] = [
                        declared.validate(x, folder) for x in tables["sweep"][key]
                    ]
    parts = {}
    for section, cls in classes.items():
        for name in tables[section].keys() - declarations(cls).keys():
            # A key in the wrong section is a likelier mistake than a similar name in the right one.
            misplaced = [key for key in keys if key.rpartition(".")[2] == name]
            if misplaced:
                key = f"{section}.{name}".lstrip(".")
                raise FieldError(key, f"unknown key. Did you mean {misplaced[0]!r}?")
        with within(section):
            parts[section] = cls(**tables[section])
    return Experiment(parts["env"], parts["agent"], parts[""], parts["evaluation"], tables["sweep"])
