"""Finding environments, agents and presets by name."""

import contextlib
import pkgutil
from importlib import resources
from importlib.resources.abc import Traversable
from typing import Any, Literal

from jaxrl import agents, envs
from jaxrl.core import Agent, Env, FieldError, InputError
from jaxrl.core.errors import suggest

Section = Literal["env", "agent"]

BUILT_IN: dict[Section, dict[str, Any]] = {"env": envs.REGISTRY, "agent": agents.REGISTRY}
_BASES = {"env": Env, "agent": Agent}


def canonical(name: object) -> str:
    """A name as it is registered, whatever its letter case and separators."""
    return str(name).lower().replace("_", "-")


def find(section: Section, name: object) -> Any:
    """The class with this built-in name, or at an import path such as `my_module:MyEnv`."""
    key, known = f"{section}.name", BUILT_IN[section]
    if name is None:
        raise FieldError(key, f"is required. Choose from: {', '.join(known)}.")
    if isinstance(name, type) and issubclass(name, _BASES[section]):
        return name
    if canonical(name) in known:
        return known[canonical(name)]
    if ":" not in str(name):
        raise FieldError(key, f"{name!r} is unknown. {suggest(name, known)}")
    try:
        return imported(str(name), _BASES[section])
    except InputError as error:
        raise FieldError(key, str(error)) from None


def imported(path: str, base: type) -> Any:
    """The subclass of `base` at an import path."""
    try:
        found = pkgutil.resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"{path!r} cannot be imported: {error}") from None
    if not (isinstance(found, type) and issubclass(found, base)):
        raise InputError(f"{path!r} is not a subclass of jaxrl.{base.__name__}.")
    if missing := sorted(getattr(found, "__abstractmethods__", ())):
        raise InputError(f"{path!r} needs to define {', '.join(missing)}.")
    return found


def name_of(cls: type) -> str:
    """The name that `find` knows a class by."""
    names = (name for known in BUILT_IN.values() for name in known if known[name] is cls)
    return next(names, f"{cls.__module__}:{cls.__qualname__}")


def presets() -> dict[str, Traversable]:
    """The configs that ship with the package, by name."""
    files = sorted(resources.files("jaxrl.configs").iterdir(), key=lambda file: file.name)
    return {file.name.removesuffix(".toml"): file for file in files if file.name.endswith(".toml")}


def fitting_agents(env: Env) -> list[str]:
    """The built-in agents that can work in `env`."""
    names = []
    for name, agent in agents.REGISTRY.items():
        with contextlib.suppress(InputError):
            agent().check_env(env)
            names.append(name)
    return names
