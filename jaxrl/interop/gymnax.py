"""An adapter for gymnax's environments, under names such as `gymnax:Breakout-MinAtar`."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl.core import ArraySpace, Box, Discrete, Env, FieldError, InputError, Outcome, field
from jaxrl.core.callables import split_keywords
from jaxrl.core.errors import suggest
from jaxrl.core.extras import require
from jaxrl.core.fields import declarations, subclass
from jaxrl.core.spaces import zeros

# Parameters that gymnax derives from others only once, for its default values.
_DERIVED: dict[str, dict[str, Callable[[Any], Any]]] = {
    "CartPole": {
        "total_mass": lambda x: x["masscart"] + x["masspole"],
        "polemass_length": lambda x: x["masspole"] * x["length"],
    }
}


class GymnaxEnv(Env):
    """A gymnax environment, whose fields are gymnax's scalar parameters.

    The state is a pair of gymnax's state and the observation. The adapter calls `step_env`, which
    neither resets nor treats the time limit as a termination.
    """

    rules: ClassVar[Any]
    known_as: ClassVar[str]

    keeps_bounds = False

    def validate(self) -> None:
        """Rejects a value for a parameter that gymnax declares but never reads."""
        unset = tuple(x for x, y in self.as_dict().items() if y is None)
        for name in set(self.changed()) - {"time_limit"}:
            if _is_unread(type(self), name, self._statics, unset):
                raise FieldError(name, f"has no effect in {self.known_as}. Remove it.")

    @property
    def observation_space(self) -> ArraySpace:
        """The observation space, converted from gymnax's."""
        return self._spaces[0]

    @property
    def action_space(self) -> ArraySpace:
        """The action space, converted from gymnax's."""
        return self._spaces[1]

    def reset(self, noise: Array) -> Any:
        """Calls gymnax's `reset_env`."""
        observation, state = self.rules.reset_env(noise, self._parameters)
        return state, self._cast(observation)

    def step(self, state: Any, action: Array, noise: Array) -> tuple[Any, Outcome]:
        """Calls gymnax's `step_env`."""
        observation, next_state, reward, terminated, _ = self.rules.step_env(
            noise, state[0], action, self._parameters
        )
        outcome = Outcome(jnp.reshape(reward, ()), jnp.bool(terminated).reshape(()))
        return (next_state, self._cast(observation)), outcome

    def observe(self, state: Any) -> Array:
        """Returns the observation that is stored in the state."""
        return state[1]

    def _cast(self, observation: Array) -> Array:
        space = self.observation_space
        return jnp.asarray(observation, space.dtype).reshape(space.shape)

    @property
    def _spaces(self) -> tuple[ArraySpace, ArraySpace]:
        return _spaces(self.known_as, self.rules, self._statics)

    @property
    def _statics(self) -> tuple[tuple[str, Any], ...]:
        declared = declarations(type(self))
        return tuple((x, y) for x, y in self.as_dict().items() if declared[x].static)

    @property
    def _parameters(self) -> Any:
        values = self.as_dict()
        values["max_steps_in_episode"] = values.pop("time_limit")
        for name, derive in _DERIVED.get(type(self.rules).__name__, {}).items():
            values[name] = derive(values) if values[name] is None else values[name]
        return self.rules.default_params.replace(**values)


@functools.cache
def _is_unread(cls: Any, name: str, statics: tuple[Any, ...], unset: tuple[str, ...]) -> bool:
    """Tests whether two values of a field give the same program, with generic other floats."""
    values = {x: None if x in unset else 0.5 for x in declarations(cls)}
    values |= dict(statics) | {"time_limit": cls.time_limit}
    other = getattr(cls, name) if name in dict(statics) else 0.75
    return _program(cls.unchecked(values)) == _program(cls.unchecked(values | {name: other}))


def _program(env: GymnaxEnv) -> str:
    """Lowers a reset and a step to text, in which the parameters are constants."""

    def play(key: Array, state: Any, action: Array) -> Any:
        return env.reset(key), env.step(state, action, key)

    key = jax.eval_shape(jax.random.key, 0)
    state = jax.eval_shape(env.reset, key)
    return jax.jit(play).lower(key, state, zeros(env.action_space)).as_text()


@functools.cache
def gymnax_class(name: str) -> Any:
    """Creates the `Env` class for a gymnax ID with any keywords: `DeepSea-bsuite(size=12)`."""
    gymnax, (identifier, keywords) = require("gymnax"), split_keywords(name)
    if identifier not in (registered := gymnax.registered_envs):
        raise InputError(f"gymnax has no {identifier!r}. {suggest(identifier, registered)}")
    try:
        rules, parameters = gymnax.make(identifier, **keywords)
    except (TypeError, ValueError) as error:
        raise InputError(f"gymnax cannot make {name}: {error}") from None
    known_as = f"gymnax:{name}"
    values = {x.name: getattr(parameters, x.name) for x in dataclasses.fields(parameters)}
    fields: dict[str, Any] = {"time_limit": (int, field(int(values.pop("max_steps_in_episode"))))}
    spaces = _spaces(known_as, rules, ())
    for key, x in values.items():
        if type(x) in (bool, int, float):
            static = type(x) is not float or _spaces(known_as, rules, ((key, 2 * x + 1),)) != spaces
            fields[key] = type(x), field(x, static=static, help="A gymnax parameter.")
    for key in _DERIVED.get(type(rules).__name__, ()):
        fields[key] = float | None, field(None, help="By default, derived from the other fields.")
    about = f"gymnax's {name}."
    return subclass(name, GymnaxEnv, fields, rules=rules, known_as=known_as, __doc__=about)


@functools.cache
def _spaces(
    name: str, rules: Any, changes: tuple[tuple[str, Any], ...]
) -> tuple[ArraySpace, ArraySpace]:
    parameters = rules.default_params.replace(**dict(changes))
    first = jax.eval_shape(lambda: rules.reset_env(jax.random.key(0), parameters)[0])
    shape = getattr(first, "shape", None)
    with jax.ensure_compile_time_eval():
        observations = _space(name, rules.observation_space(parameters), shape)
        actions = _space(name, rules.action_space(parameters))
    if "-MinAtar" in name:  # whose pixels are 0 or 1
        observations = Box(0, 1, observations.shape, np.uint8)
    if "-bsuite" in name and isinstance(observations, Box):  # some of whose bounds are wrong
        observations = Box(-np.inf, np.inf, observations.shape)
    return observations, actions


def _space(name: str, space: Any, shape: tuple[int, ...] | None = None) -> ArraySpace:
    if hasattr(space, "n"):
        return Discrete(int(space.n))
    if not hasattr(space, "low"):
        raise InputError(f"{name} has a {type(space).__name__} space. Only Discrete and Box work.")
    return Box(np.asarray(space.low), np.asarray(space.high), shape or tuple(space.shape))
