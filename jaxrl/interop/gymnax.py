"""gymnax's environments as ours: `gymnax:Breakout-MinAtar`."""

import dataclasses
import functools
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl.core import Box, Discrete, Env, InputError, Outcome, Space, field
from jaxrl.core.errors import suggest
from jaxrl.core.extras import require
from jaxrl.core.fields import declarations, subclass
from jaxrl.core.recipe import split_keywords


class GymnaxEnv(Env):
    """Its state is gymnax's with the observation. Its fields are gymnax's scalar parameters.

    It calls `step_env`, which neither resets nor counts the time limit as a termination.
    """

    rules: ClassVar[Any]
    known_as: ClassVar[str]

    @property
    def observation_space(self) -> Space:
        return self._spaces[0]

    @property
    def action_space(self) -> Space:
        return self._spaces[1]

    def reset(self, noise: Array) -> Any:
        observation, state = self.rules.reset_env(noise, self._parameters)
        return state, self._typed(observation)

    def step(self, state: Any, action: Array, noise: Array) -> tuple[Any, Outcome]:
        observation, following, reward, terminated, _ = self.rules.step_env(
            noise, state[0], action, self._parameters
        )
        outcome = Outcome(jnp.reshape(reward, ()), jnp.bool(terminated).reshape(()))
        return (following, self._typed(observation)), outcome

    def observe(self, state: Any) -> Array:
        return state[1]

    def _typed(self, observation: Array) -> Array:
        return jnp.asarray(observation, self.observation_space.dtype).reshape(
            self.observation_space.shape
        )

    @property
    def _spaces(self) -> tuple[Space, Space]:
        declared = declarations(type(self))
        statics = tuple((x, y) for x, y in self.as_dict().items() if declared[x].static)
        return _spaces(self.known_as, self.rules, statics)

    @property
    def _parameters(self) -> Any:
        values = self.as_dict()
        values["max_steps_in_episode"] = values.pop("time_limit")
        return self.rules.default_params.replace(**values)


@functools.cache
def gymnax_class(name: str) -> Any:
    """`name` may have keywords for `gymnax.make`: `DeepSea-bsuite(size=12)`."""
    gymnax, (identifier, keywords) = require("gymnax"), split_keywords(name)
    if identifier not in gymnax.registered_envs:
        raise InputError(
            f"gymnax has no {identifier!r}. {suggest(identifier, gymnax.registered_envs)}"
        )
    try:
        rules, parameters = gymnax.make(identifier, **keywords)
    except (TypeError, ValueError) as error:
        raise InputError(f"gymnax cannot make {name}: {error}") from None
    known_as = f"gymnax:{name}"
    values = {x.name: getattr(parameters, x.name) for x in dataclasses.fields(parameters)}
    fields = {"time_limit": (int, field(int(values.pop("max_steps_in_episode"))))}
    spaces = _spaces(known_as, rules, ())
    for key, x in values.items():
        if type(x) in (bool, int, float):
            static = type(x) is not float or _spaces(known_as, rules, ((key, 2 * x + 1),)) != spaces
            fields[key] = type(x), field(x, static=static, help="A parameter of gymnax's.")
    about = f"gymnax's {name}."
    return subclass(name, GymnaxEnv, fields, rules=rules, known_as=known_as, __doc__=about)


@functools.cache
def _spaces(name: str, rules: Any, changes: tuple[tuple[str, Any], ...]) -> tuple[Space, Space]:
    parameters = rules.default_params.replace(**dict(changes))
    seen = jax.eval_shape(lambda: rules.reset_env(jax.random.key(0), parameters)[0])
    with jax.ensure_compile_time_eval():
        observations = _space(
            name, rules.observation_space(parameters), getattr(seen, "shape", None)
        )
        actions = _space(name, rules.action_space(parameters))
    if "-MinAtar" in name:  # whose pixels are 0 or 1
        observations = Box(0, 1, observations.shape, np.uint8)
    if "-bsuite" in name and isinstance(observations, Box):  # some of whose bounds are wrong
        observations = Box(-np.inf, np.inf, observations.shape)
    return observations, actions


def _space(name: str, space: Any, shape: tuple[int, ...] | None = None) -> Space:
    if hasattr(space, "n"):
        return Discrete(int(space.n))
    if not hasattr(space, "low"):
        raise InputError(f"{name} has a {type(space).__name__} space. Only Discrete and Box work.")
    return Box(np.asarray(space.low), np.asarray(space.high), shape or tuple(space.shape))
