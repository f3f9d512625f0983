"""Looks up environments, agents and presets by name."""

import contextlib
import re
from importlib import resources
from importlib.resources.abc import Traversable
from typing import Any, Literal

from jaxrl import agents, envs
from jaxrl.core import Agent, Env, FieldError, InputError
from jaxrl.core.callables import resolve
from jaxrl.core.errors import suggest
from jaxrl.envs.wrappers.base import layers, wrapped_class
from jaxrl.interop.gymnax import gymnax_class
from jaxrl.interop.toy_text import toy_text_class

Section = Literal["env", "agent"]

BUILT_IN: dict[Section, dict[str, Any]] = {"env": envs.REGISTRY, "agent": agents.REGISTRY}
_LIBRARIES = {"gymnasium": toy_text_class, "gymnax": gymnax_class}
_BASES = {"env": Env, "agent": Agent}


def canonical(name: object) -> str:
    """Returns a name in its registered form, which is lowercase and uses hyphens."""
    return str(name).lower().replace("_", "-")


def find(section: Section, name: object) -> Any:
    """Returns the environment or agent class that a name refers to.

    Args:
        section: Either `"env"` or `"agent"`.
        name: A built-in name, an import path such as `my_module:MyEnv`, or the class itself.
            Wrappers follow an environment, innermost first: `catch+action-repeat+frame-stack`.

    Raises:
        FieldError: If the name is missing or does not refer to a suitable class.
    """
    key, known, base = f"{section}.name", BUILT_IN[section], _BASES[section]
    if name is None:
        raise FieldError(key, f"is required. Choose from: {', '.join(known)}.")
    if isinstance(name, type) and issubclass(name, base):
        return name
    first, *wrappers = re.split(r"\+(?![^(]*\))", str(name)) if section == "env" else [str(name)]
    try:
        found = _named(first.strip(), known, base)
        for wrapper in wrappers:
            found = wrapped_class(_named(wrapper.strip(), envs.WRAPPERS, envs.Wrapper), found)
    except InputError as error:
        raise FieldError(key, str(error)) from None
    return found


def _named(name: str, known: dict[str, Any], base: type) -> Any:
    if canonical(name) in known:
        return known[canonical(name)]
    if base is Env and canonical(name) in envs.WRAPPERS:
        raise InputError(f"{name!r} is a wrapper. It follows an environment: 'cartpole+{name}'.")
    library, _, rest = name.partition(":")
    if base is Env and rest and library in _LIBRARIES:
        return _LIBRARIES[library](rest)
    if ":" not in name:
        raise InputError(f"{name!r} is unknown. {suggest(name, known)}")
    return imported(name, base)


def imported(path: str, base: type) -> Any:
    """Imports and returns the concrete subclass of `base` at an import path."""
    found = resolve(path)
    if not (isinstance(found, type) and issubclass(found, base)):
        name = "envs.Wrapper" if base is envs.Wrapper else base.__name__
        raise InputError(f"{path!r} is not a subclass of jaxrl.{name}.")
    if missing := sorted(getattr(found, "__abstractmethods__", ())):
        raise InputError(f"{path!r} needs to define {', '.join(missing)}.")
    return found


def name_of(cls: type) -> str:
    """Returns the name under which `find` looks up a class."""
    names = {y: x for known in (*BUILT_IN.values(), envs.WRAPPERS) for x, y in known.items()}
    paths = {x: vars(x).get("known_as", f"{x.__module__}:{x.__qualname__}") for x in layers(cls)}
    return "+".join(names.get(x, path) for x, path in paths.items())


def make_env(name: str, **fields: Any) -> Env:
    """Builds an environment from the name that a config would use for it.

    Args:
        name: A built-in name such as `cartpole`, an import path such as `my_module:MyEnv`, or a
            name from another library such as `gymnax:Breakout-MinAtar`. Wrappers follow the
            environment, innermost first, as in `catch+frame-stack`.
        **fields: Values for the fields of the environment and its wrappers.

    Returns:
        The environment.

    Raises:
        InputError: If the name is unknown, or a field is unknown or has an invalid value.
    """
    return find("env", name)(**fields)


def presets() -> dict[str, Traversable]:
    """Returns the config files that ship with the package, by name."""
    files = sorted(resources.files("jaxrl.presets").iterdir(), key=lambda file: file.name)
    return {file.name.removesuffix(".toml"): file for file in files if file.name.endswith(".toml")}


def fitting_agents(env: Env) -> list[str]:
    """Returns the names of the built-in agents that are compatible with `env`."""
    names = []
    for name, agent in agents.REGISTRY.items():
        with contextlib.suppress(InputError):
            agent().check_env(env)
            names.append(name)
    return names
