"""What the tabular control agents share: a table of action values."""

from typing import Any, NamedTuple

from jax import Array

from jaxrl.agents.estimates import Estimates, Estimator, table_shape
from jaxrl.agents.policies import TablePolicy
from jaxrl.agents.stepwise import Stepwise
from jaxrl.backend.indexing import gather
from jaxrl.core import Budget, Clock, Env


class TableState(NamedTuple):
    table: Estimates
    clock: Clock
    pending: Any = None  # the steps that an n-step method has yet to learn from


class Tabular(Stepwise, Estimator):
    """Learns after every step."""

    def init(self, key: Array, env: Env, budget: Budget) -> TableState:
        return TableState(self.estimates(table_shape(env)), Clock.start(budget))

    def policy(self, state: TableState) -> TablePolicy:
        return TablePolicy(state.table.values)

    def q_values(self, state: TableState, observation: Array) -> Array:
        return gather(state.table.values, observation)
