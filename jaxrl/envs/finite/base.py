"""The base class of environments whose sampler and exact model come from one definition."""

import abc
from collections.abc import Sequence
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
    """Everything that may follow an action in a state. The fields broadcast to `[outcomes]`.

    Attributes:
        next_state: The state that each outcome leads to.
        probability: The probability of each outcome. They must sum to 1 for a legal action.
        reward: The reward of each outcome.
        terminal: Whether each outcome ends the episode.
    """

    next_state: ArrayLike
    probability: ArrayLike
    reward: ArrayLike
    terminal: ArrayLike = False


class FiniteEnv(Env):
    """An environment with numbered states, defined by the outcomes of each action.

    A subclass defines discrete spaces and `outcomes`. Both `step` and `model` are derived from
    `outcomes`, so the problem that agents sample is the one that the solvers solve. The observation
    is the state's number, unless the subclass also overrides `observe` and `state_count`.
    """

    @abc.abstractmethod
    def outcomes(self, state: Array, action: Array) -> Outcomes:
        """Lists what may follow an action, as a JAX function.

        Args:
            state: The state's number, an int32 scalar.
            action: The action, an int32 scalar.

        Returns:
            The outcomes, whose number must be the same for every state and action. Pad them with
                outcomes of probability 0.
        """

    @property
    def state_count(self) -> int:
        """The number of states; by default, the number of observations."""
        return _count(self.observation_space)

    @property
    def start_chances(self) -> NDArray[np.float64]:
        """The `[states]` probabilities of the start state, which is state 0 by default.

        They may depend on static fields only.
        """
        return np.eye(1, self.state_count)[0]

    @property
    def state_names(self) -> Sequence[str]:
        """The name of each state in reports; by default, its number."""
        return list(map(str, range(self.state_count)))

    @property
    def action_names(self) -> Sequence[str]:
        """The name of each action in reports; by default, its number."""
        return list(map(str, range(_count(self.action_space))))

    @property
    def default_score(self) -> Score:
        """The discounted return, which is what the solvers optimize."""
        return "discounted_return"

    @property
    def reset_noise(self) -> Any:
        """One random word if there are several start states, and otherwise nothing."""
        return Bits() if np.count_nonzero(self.start_chances) > 1 else ()

    @property
    def step_noise(self) -> Any:
        """One uniform value, which selects the outcome."""
        return Uniform()

    def reset(self, noise: Any) -> Array:
        """Samples a start state."""
        start = self.start_chances
        states = np.flatnonzero(start).astype(np.int32)
        if len(states) == 1:
            return jnp.int32(states[0])
        bounds = np.minimum(np.cumsum(start[states])[:-1] * 2.0**32, 2**32 - 1).astype(np.uint32)
        method = "compare_all" if len(bounds) <= 32 else "scan_unrolled"
        return jnp.asarray(states)[jnp.searchsorted(bounds, noise, side="right", method=method)]

    def step(self, state: Array, action: Array, noise: Any) -> tuple[Array, Outcome]:
        """Samples one of the action's outcomes."""
        outcomes = self._outcome_arrays(state, action)
        drawn = sample(outcomes.probability, noise)
        next_state, _, reward, terminal = (column[drawn] for column in outcomes)
        return next_state, Outcome(reward, terminal)

    def observe(self, state: Array) -> Array:
        """Returns the state's number."""
        return state

    def model(self) -> FiniteModel:
        """Tabulates the outcomes of every state and action."""
        states = jnp.arange(self.state_count, dtype=jnp.int32)
        actions = jnp.arange(_count(self.action_space), dtype=jnp.int32)
        outcomes = jax.vmap(jax.vmap(self._outcome_arrays, (None, 0)), (0, None))(states, actions)
        mask = jax.vmap(self.mask)(states)
        mask = jnp.ones((len(states), len(actions)), bool) if mask is None else mask
        start, observations = jnp.asarray(self.start_chances), jax.vmap(self.observe)(states)
        return FiniteModel._make([*outcomes, mask, start, observations])

    def _outcome_arrays(self, state: Array, action: Array) -> Any:
        dtypes: Any = jnp.int32, float, float, bool
        columns = zip(self.outcomes(state, action), dtypes, strict=True)
        arrays = (jnp.array(column, dtype, ndmin=1) for column, dtype in columns)
        return Outcomes(*jnp.broadcast_arrays(*arrays))


def _count(space: Any) -> int:
    if not isinstance(space, Discrete):
        raise InputError(f"A FiniteEnv needs jaxrl.Discrete spaces, not {space!r}.")
    return space.n
