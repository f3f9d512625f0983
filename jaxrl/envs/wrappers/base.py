"""The base class of wrappers.

A wrapped environment is an instance of a generated class that has the fields of both the wrapper
and the inner environment. It is therefore validated, swept and stored like any other environment.
"""

import functools
from typing import Any, ClassVar, Self

from jax import Array

from jaxrl.core import Env, InputError, Outcome
from jaxrl.core.fields import declarations, field, subclass


def _forwarded(name: str) -> Any:
    return property(lambda self: getattr(self.inner, name), doc=f"The inner environment's {name}.")


class Wrapper(Env):
    """An environment that changes some behavior of another one, and forwards the rest to it.

    A subclass declares its own fields and overrides the methods that it changes. Create an instance
    with `around`. The inner environment's model and afterstates are not forwarded, because the
    wrapper may have made them wrong.

    Attributes:
        inner_class: The class of the inner environment, which `around` sets.
    """

    inner_class: ClassVar[type[Env]]

    observation_space = _forwarded("observation_space")
    action_space = _forwarded("action_space")
    reset_noise = _forwarded("reset_noise")
    step_noise = _forwarded("step_noise")
    takes_turns = _forwarded("takes_turns")
    keeps_bounds = _forwarded("keeps_bounds")
    longer_is_better = _forwarded("longer_is_better")
    step_limit = _forwarded("step_limit")
    default_score = _forwarded("default_score")
    solved_at = _forwarded("solved_at")

    @classmethod
    def around(cls, env: Env, **values: Any) -> Self:
        """Wraps an environment.

        Args:
            env: The environment to wrap, which may itself be wrapped.
            **values: Values for the wrapper's own fields.

        Returns:
            An environment that has the fields of both.

        Raises:
            InputError: If a value is invalid, or both declare a field of the same name.
        """
        if not isinstance(env, Env):
            raise InputError(f"{cls.__name__}.around takes an environment, not {env!r}.")
        return env.recast(wrapped_class(cls, type(env)), **values)

    @functools.cached_property
    def inner(self) -> Env:
        """The wrapped environment."""
        return self.inner_class.unchecked(self.as_dict())

    def inner_state(self, state: Any) -> Any:
        """Extracts the inner environment's state. Override this if the wrapper adds to the state.

        Args:
            state: The wrapper's state.

        Returns:
            The inner environment's state; by default, `state` itself.
        """
        return state

    def validate(self) -> None:
        """Checks that there is an inner environment, and validates it."""
        if not hasattr(self, "inner_class"):
            raise InputError(f"A wrapper needs an environment: {type(self).__name__}.around(env).")
        self.inner.validate()

    def unused(self) -> dict[str, str]:
        """Returns the inner environment's unused fields."""
        return self.inner.unused()

    def reset(self, noise: Any) -> Any:
        """Resets the inner environment."""
        return self.inner.reset(noise)

    def step(self, state: Any, action: Array, noise: Any) -> tuple[Any, Outcome]:
        """Steps the inner environment."""
        return self.inner.step(state, action, noise)

    def observe(self, state: Any) -> Any:
        """Returns the inner environment's observation."""
        return self.inner.observe(self.inner_state(state))

    def mask(self, state: Any) -> Array | None:
        """Returns the inner environment's legal actions."""
        return self.inner.mask(self.inner_state(state))

    def draw(self, key: Array) -> Self:
        """Wraps the problem that the inner environment samples."""
        return self._around(self.inner.draw(key))

    def for_evaluation(self) -> Self:
        """Wraps the inner environment's variant for evaluation."""
        return self._around(self.inner.for_evaluation())

    def _around(self, inner: Env) -> Self:
        return self if inner is self.inner else self.unchecked(self.as_dict() | inner.as_dict())

    @property
    def binary_rewards(self) -> bool:
        """Whether every reward is 0 or 1. This is not assumed if the wrapper overrides `step`."""
        return type(self).step is Wrapper.step and self.inner.binary_rewards


@functools.cache
def wrapped_class(wrapper: type[Wrapper], inner: type[Env]) -> Any:
    """Creates the subclass of `wrapper` that also has the fields of `inner`."""
    fields = declarations(inner)
    if both := fields.keys() & declarations(wrapper).keys() - declarations(Env).keys():
        raise InputError(f"{inner.__name__} and {wrapper.__name__} both have a field {min(both)}.")
    copies = {}
    for name, x in fields.items():
        options: Any = {"help": x.help, "static": x.static, "read": x.read}
        copies[name] = x.type, field(x.default, only_if=x.only_if, **options | dict(x.bounds))
    name = f"{wrapper.__name__}[{inner.__name__}]"
    return subclass(name, wrapper, copies, __doc__=wrapper.__doc__, inner_class=inner)


def layers(cls: type) -> list[type]:
    """Returns the class of the innermost environment, then those of the wrappers around it."""
    return [*layers(cls.inner_class), cls.__bases__[0]] if hasattr(cls, "inner_class") else [cls]
