"""An environment defined by a table of its transitions."""

import itertools
from typing import Self

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from jaxrl.core import Discrete, FieldError, FiniteModel, field
from jaxrl.core.errors import suggest
from jaxrl.envs.finite.base import FiniteEnv, Outcomes
from jaxrl.envs.finite.named_model import NamedModel, warn_about_start


class Table(FiniteEnv):
    """Any finite Markov decision process, from a CSV file with a row for each transition.

    The columns are state, action, next_state, probability, reward and optionally terminal. States
    and actions are names, which are numbered in order of first appearance. Names that are numbers
    keep their numeric order.
    """

    file: NamedModel = field(read=NamedModel.read, help="Path of the CSV file.")
    start: str | None = field(None, help="The state that episodes start in. By default the first.")

    @classmethod
    def of(cls, model: FiniteModel, time_limit: int = 1000) -> Self:
        """Creates an environment that samples a model, so that agents can train on it.

        Args:
            model: The model. Its states and actions are named by their numbers.
            time_limit: The number of steps after which an episode is truncated.

        Returns:
            The environment.

        Raises:
            InputError: If the model is invalid.
        """
        return cls(file=NamedModel.read(model), time_limit=time_limit)

    def validate(self) -> None:
        """Checks the start state and the time limit, and warns of unreachable states."""
        live = list(itertools.compress(self.state_names, self._mask.any(axis=1)))
        if self.start is not None and self.start not in live:
            raise FieldError("start", f"{self.start!r} has no rows. {suggest(self.start, live)}")
        if self.time_limit is None:
            raise FieldError("time_limit", "is needed, since an episode might never end.")
        warn_about_start(self.file, self.file.name, self.start)

    @property
    def observation_space(self) -> Discrete:
        """One observation for each state of the table."""
        return Discrete(len(self.file.state_names))

    @property
    def action_space(self) -> Discrete:
        """One action for each action of the table."""
        return Discrete(len(self.file.action_names))

    @property
    def state_names(self) -> list[str]:
        """The names that the table gives its states."""
        return self.file.state_names

    @property
    def action_names(self) -> list[str]:
        """The names that the table gives its actions."""
        return self.file.action_names

    @property
    def start_chances(self) -> NDArray[np.float64]:
        """The state named by `start`, or else the model's own start distribution."""
        if self.start is None:
            return np.asarray(self.file.model.start)
        return np.eye(1, len(self.state_names), self.state_names.index(self.start))[0]

    def mask(self, state: Array) -> Array | None:
        """Allows the actions that have rows in this state."""
        return None if self._mask.all() else jnp.asarray(self._mask)[state]

    def outcomes(self, state: Array, action: Array) -> Outcomes:
        """Looks up the rows of this state and action."""
        return Outcomes(*(jnp.asarray(column)[state, action] for column in self.file.model[:4]))

    @property
    def _mask(self) -> NDArray[np.bool_]:
        return np.asarray(self.file.model.mask)
