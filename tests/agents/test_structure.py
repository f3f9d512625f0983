"""Each algorithm reads from top to bottom in its own file."""

import inspect

import pytest

import jaxrl


@pytest.mark.parametrize("cls", jaxrl.agents.REGISTRY.values())
def test_no_behavior_comes_from_another_file(cls):
    for base in set(cls.__mro__) - set(jaxrl.Agent.__mro__):
        if base.__module__ != cls.__module__:
            methods = [
                name
                for name, x in vars(base).items()
                if (inspect.isroutine(x) or isinstance(x, property)) and not name.startswith("__")
            ]
            assert set(methods) <= {"validate"}, base
    for name in ("init", "act", "learn", "policy"):
        assert getattr(cls, name).__module__ == cls.__module__
