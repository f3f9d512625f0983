"""Gives the built-in agents that a user's own agent creates the defaults of a stored run.

Such an agent's network and state follow from those defaults, which a later release may change.
"""

import functools
import inspect
import json
from collections.abc import Mapping
from typing import Any

from jaxrl.agents import REGISTRY
from jaxrl.config import registry
from jaxrl.core.fields import declarations, other_defaults, subclass


def with_stored_defaults(cls: type, defaults: Mapping[str, Mapping[str, Any]]) -> type:
    """Returns an agent class, or a subclass in whose methods the stored defaults hold.

    Args:
        cls: The class of an agent.
        defaults: The stored defaults of classes, by name.
    """
    changed = {
        name: stored
        for name, agent in REGISTRY.items()
        if (stored := defaults.get(name)) and _differ(agent, stored)
    }
    return _subclass(cls, json.dumps(changed)) if changed and not is_built_in(cls) else cls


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

    within = other_defaults(defaults_of)
    own = (x for x in cls.__mro__ if x.__module__.partition(".")[0] != "jaxrl")
    methods: dict[str, Any] = {}
    for name in {name for base in own for name in vars(base) if not name.startswith("__")}:
        if inspect.isfunction(member := inspect.getattr_static(cls, name)):
            methods[name] = within(member)
        elif isinstance(member, property) and member.fget:
            methods[name] = property(within(member.fget))
    return subclass(cls.__name__, cls, {}, known_as=registry.name_of(cls), **methods)
