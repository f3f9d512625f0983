"""Environments that are defined by their outcomes, so that what is sampled is what is solved."""

import abc
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike
from numpy.typing import NDArray

from jaxrl.core import Discrete, Env, FiniteModel, InputError, Outcome, Score
from jaxrl.core.noise import Bits, Uniform, sample


class Outcomes(NamedTuple):
    """All that may follow an action. The arrays broadcast to `[outcomes]`."""

    next_state: ArrayLike
    probability: ArrayLike
    reward: ArrayLike
    terminal: ArrayLike = False


class FiniteEnv(Env):
    """A state is a number. Subclasses give the spaces and `outcomes`.

    It is observed as it is, unless they also override `observe` and `state_count`.
    """

    @abc.abstractmethod
    def outcomes(self, state: Array, action: Array) -> Outcomes:
        """What may follow `action` in `state`."""

    @property
    def state_count(self) -> int:
        return _count(self.observation_space)

    @property
    def start_chances(self) -> NDArray[np.float64]:
        """`[states]`, from static fields only. By default episodes start in state 0."""
        return np.eye(1, self.state_count)[0]

    @property
    def state_names(self) -> list[str]:
        return list(map(str, range(self.state_count)))

    @property
    def action_names(self) -> list[str]:
        return list(map(str, range(_count(self.action_space))))

    @property
    def default_score(self) -> Score:
        return "discounted_return"

    @property
    def reset_noise(self) -> Any:
        return Bits() if np.count_nonzero(self.start_chances) > 1 else ()

    @property
    def step_noise(self) -> Any:
        return Uniform()

    def reset(self, noise: Any) -> Array:
        chances = self.start_chances
        states = np.flatnonzero(chances).astype(np.int32)
        if len(states) == 1:
            return jnp.int32(states[0])
        bounds = np.minimum(np.cumsum(chances[states])[:-1] * 2.0**32, 2**32 - 1).astype(np.uint32)
        method = "compare_all" if len(bounds) <= 32 else "scan_unrolled"
        return jnp.asarray(states)[jnp.searchsorted(bounds, noise, side="right", method=method)]

    def step(self, state: Array, action: Array, noise: Any) -> tuple[Array, Outcome]:
        outcomes = self._listed(state, action)
        drawn = sample(outcomes.probability, noise)
        next_state, _, reward, terminal = (column[drawn] for column in outcomes)
        return next_state, Outcome(reward, terminal)

    def observe(self, state: Array) -> Array:
        return state

    def model(self) -> FiniteModel:
        states = jnp.arange(self.state_count, dtype=jnp.int32)
        actions = jnp.arange(_count(self.action_space), dtype=jnp.int32)
        outcomes = jax.vmap(jax.vmap(self._listed, (None, 0)), (0, None))(states, actions)
        mask = jax.vmap(self.mask)(states)
        mask = jnp.ones((len(states), len(actions)), bool) if mask is None else mask
        start, observations = jnp.asarray(self.start_chances), jax.vmap(self.observe)(states)
        return FiniteModel._make([*outcomes, mask, start, observations])

    def _listed(self, state: Array, action: Array) -> Any:
        kinds: Any = jnp.int32, float, float, bool
        columns = zip(self.outcomes(state, action), kinds, strict=True)
        return Outcomes(
            *jnp.broadcast_arrays(*(jnp.array(x, kind, ndmin=1) for x, kind in columns))
        )


def _count(space: Any) -> int:
    if not isinstance(space, Discrete):
        raise InputError(f"A FiniteEnv needs jaxrl.Discrete spaces, not {space!r}.")
    return space.n
