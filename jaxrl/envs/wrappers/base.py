"""What all wrappers share.

A wrapped environment is of a class of its own, with the fields of the wrapper and those of the
environment inside. So it is validated, swept and stored like any other.
"""

import functools
from typing import Any, ClassVar, Self

from jax import Array

from jaxrl.core import Env, InputError, Outcome, Score, Space
from jaxrl.core.fields import declarations, field, subclass


class Wrapper(Env):
    """Passes all on to `inner`, but for its model and afterstates, which may now be wrong."""

    inner_class: ClassVar[type[Env]]

    @classmethod
    def around(cls, env: Env, **values: Any) -> Self:
        """`env` inside this wrapper, whose own fields are `values`."""
        if not isinstance(env, Env):
            raise InputError(f"{cls.__name__}.around takes an environment, not {env!r}.")
        return env.recast(wrapped_class(cls, type(env)), **values)

    @functools.cached_property
    def inner(self) -> Env:
        return self.inner_class.unchecked(self.as_dict())

    def inner_state(self, state: Any) -> Any:
        """Override this if the wrapper keeps a state of its own."""
        return state

    def validate(self) -> None:
        if not hasattr(self, "inner_class"):
            raise InputError(f"A wrapper needs an environment: {type(self).__name__}.around(env).")
        self.inner.validate()

    def unused(self) -> dict[str, str]:
        return self.inner.unused()

    def reset(self, noise: Any) -> Any:
        return self.inner.reset(noise)

    def step(self, state: Any, action: Array, noise: Any) -> tuple[Any, Outcome]:
        return self.inner.step(state, action, noise)

    def observe(self, state: Any) -> Array:
        return self.inner.observe(self.inner_state(state))

    def mask(self, state: Any) -> Array | None:
        return self.inner.mask(self.inner_state(state))

    def draw(self, key: Array) -> Self:
        return self._around(self.inner.draw(key))

    def for_evaluation(self) -> Self:
        return self._around(self.inner.for_evaluation())

    def _around(self, inner: Env) -> Self:
        return self if inner is self.inner else self.unchecked(self.as_dict() | inner.as_dict())

    @property
    def takes_turns(self) -> bool:
        return self.inner.takes_turns

    @property
    def observation_space(self) -> Space:
        return self.inner.observation_space

    @property
    def action_space(self) -> Space:
        return self.inner.action_space

    @property
    def reset_noise(self) -> Any:
        return self.inner.reset_noise

    @property
    def step_noise(self) -> Any:
        return self.inner.step_noise

    @property
    def binary_rewards(self) -> bool:
        """A wrapper with a `step` of its own may pay others, unless it says that it does not."""
        return type(self).step is Wrapper.step and self.inner.binary_rewards

    @property
    def keeps_bounds(self) -> bool:
        return self.inner.keeps_bounds

    @property
    def longer_is_better(self) -> bool | None:
        return self.inner.longer_is_better

    @property
    def step_limit(self) -> int | None:
        return self.inner.step_limit

    @property
    def default_score(self) -> Score:
        return self.inner.default_score

    @property
    def solved_at(self) -> float | None:
        return self.inner.solved_at


@functools.cache
def wrapped_class(wrapper: type[Wrapper], inner: type[Env]) -> Any:
    """The subclass of `wrapper` that has the fields of `inner` too."""
    fields = declarations(inner)
    if both := fields.keys() & declarations(wrapper).keys() - declarations(Env).keys():
        raise InputError(f"{inner.__name__} and {wrapper.__name__} both have a field {min(both)}.")
    copies = {
        name: (
            x.type,
            field(
                x.default, help=x.help, static=x.static, read=x.read, follows=x.follows, **x.bounds
            ),
        )
        for name, x in fields.items()
    }
    name = f"{wrapper.__name__}[{inner.__name__}]"
    return subclass(name, wrapper, copies, __doc__=wrapper.__doc__, inner_class=inner)


def layers(cls: type) -> list[type]:
    """The class of the innermost environment, then those of the wrappers around it."""
    return [*layers(cls.inner_class), cls.__bases__[0]] if hasattr(cls, "inner_class") else [cls]
