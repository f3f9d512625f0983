"""An environment from a table of its transitions."""

from typing import Self

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from jaxrl.core import Discrete, FieldError, FiniteModel, field
from jaxrl.core.errors import suggest
from jaxrl.envs.finite.base import FiniteEnv, Outcomes
from jaxrl.envs.finite.named_model import NamedModel


class Table(FiniteEnv):
    """Any finite decision process, from a CSV file with a row for each transition.

    Its columns are state, action, next_state, probability, reward and optionally terminal. States
    and actions are names, numbered in order of first appearance; numbers keep their own order.
    """

    file: NamedModel = field(read=NamedModel.read, help="The CSV file.")
    start: str | None = field(None, help="The state that episodes start in. By default the first.")

    @classmethod
    def of(cls, model: FiniteModel, time_limit: int = 1000) -> Self:
        """The environment that samples a model."""
        return cls(file=NamedModel.read(model), time_limit=time_limit)

    def validate(self) -> None:
        live = [
            name for name, legal in zip(self.state_names, self._mask, strict=True) if any(legal)
        ]
        if self.start is not None and self.start not in live:
            raise FieldError("start", f"{self.start!r} has no rows. {suggest(self.start, live)}")
        if self.time_limit is None:
            raise FieldError("time_limit", "is needed, since an episode might never end.")

    @property
    def observation_space(self) -> Discrete:
        return Discrete(len(self.file.state_names))

    @property
    def action_space(self) -> Discrete:
        return Discrete(len(self.file.action_names))

    @property
    def state_names(self) -> list[str]:
        return self.file.state_names

    @property
    def action_names(self) -> list[str]:
        return self.file.action_names

    @property
    def start_chances(self) -> NDArray[np.float64]:
        if self.start is None:
            return np.asarray(self.file.model.start)
        return np.eye(1, len(self.state_names), self.state_names.index(self.start))[0]

    def mask(self, state: Array) -> Array | None:
        return None if self._mask.all() else jnp.asarray(self._mask)[state]

    def outcomes(self, state: Array, action: Array) -> Outcomes:
        model = self.file.model
        columns = model.next_state, model.probability, model.reward, model.terminal
        return Outcomes(*(jnp.asarray(column)[state, action] for column in columns))

    @property
    def _mask(self) -> NDArray[np.bool_]:
        return np.asarray(self.file.model.mask)
