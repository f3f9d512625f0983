"""Gives the built-in agents that a user's own agent creates or holds the defaults of a stored run.

Such an agent's network and state follow from those defaults, which a later release may change.
"""

import contextlib
import functools
import inspect
import json
from collections.abc import Iterator, Mapping
from typing import Any

from jaxrl.agents import REGISTRY
from jaxrl.config import registry
from jaxrl.core import Agent
from jaxrl.core.fields import declarations, other_defaults, subclass


def with_stored_defaults(cls: type, defaults: Mapping[str, Mapping[str, Any]]) -> type:
    """Returns an agent class, or a subclass in whose methods the stored defaults hold.

    Args:
        cls: The class of an agent.
        defaults: The stored defaults of classes, by name.
    """
    if is_built_in(cls):
        return cls
    changed = {
        name: stored
        for name, agent in REGISTRY.items()
        if (stored := defaults.get(name)) and _differ(agent, stored)
    }
    return _subclass(cls, json.dumps(changed)) if changed else cls


def is_built_in(cls: type) -> bool:
    """Returns whether an agent's class is one of jaxrl's own."""
    return cls in REGISTRY.values()


def _differ(agent: type, stored: Mapping[str, Any]) -> bool:
    declared = declarations(agent).items()
    return any(name in stored and x.validate(stored[name]) != x.default for name, x in declared)


@functools.cache
def _subclass(cls: type, defaults: str) -> Any:
    by_class = {REGISTRY[name]: stored for name, stored in json.loads(defaults).items()}

    def defaults_of(agent: type) -> dict[str, Any]:
        """A subclass of a built-in agent keeps the defaults that it sets itself."""
        for position, base in enumerate(agent.__mro__):
            if base in by_class:
                own = {name for x in agent.__mro__[:position] for name in vars(x)}
                return {name: x for name, x in by_class[base].items() if name not in own}
        return {}

    def remade(namespace: Mapping[str, Any]) -> dict[str, Any]:
        """Creates the agents among some constants again, from the fields that they were given."""
        held = {name: x for name, x in namespace.items() if isinstance(x, Agent)}
        held = {name: x for name, x in held.items() if defaults_of(type(x))}
        with other_defaults(defaults_of):
            return {
                name: type(x)(**{y: getattr(x, y) for y in x.given()}) for name, x in held.items()
            }

    def within(method: Any) -> Any:
        @functools.wraps(method)
        def call(*arguments: Any, **keywords: Any) -> Any:
            module = inspect.unwrap(method).__globals__
            with other_defaults(defaults_of), _replacing(module, remade(module)):
                return method(*arguments, **keywords)

        return call

    own = (x for x in cls.__mro__ if x.__module__.partition(".")[0] != "jaxrl")
    names = {name for base in own for name in vars(base) if not name.startswith("__")}
    members = {name: inspect.getattr_static(cls, name) for name in names - declarations(cls).keys()}
    changes = remade(members)
    for name, member in members.items():
        if inspect.isfunction(member):
            changes[name] = within(member)
        elif isinstance(member, property) and inspect.isfunction(member.fget):
            changes[name] = property(within(member.fget))
    return subclass(cls.__name__, cls, {}, known_as=registry.name_of(cls), **changes)


@contextlib.contextmanager
def _replacing(namespace: dict[str, Any], values: dict[str, Any]) -> Iterator[None]:
    before = {name: namespace[name] for name in values}
    namespace |= values
    try:
        yield
    finally:
        namespace |= before
