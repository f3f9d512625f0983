"""SARSA(lambda), and the Q(lambda) of Watkins and of Peng."""

from typing import Any, Literal

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl.agents.stepwise import Memory, only_step
from jaxrl.agents.tabular import TableState, Tabular
from jaxrl.agents.traces import Errors, Tracer, q_errors, sarsa_errors
from jaxrl.backend.indexing import gather
from jaxrl.core import Metrics, Transition, field


class SARSALambda(Tracer, Tabular):
    """SARSA whose every error also corrects the pairs that led to it."""

    on_policy = True

    def errors(self, q: Array, next_q: Array, step: Transition, next_action: Any) -> Errors:
        return sarsa_errors(q, next_q, step, next_action, self.gamma)

    def initial_memory(self, state: TableState) -> Memory:
        return super().initial_memory(state)._replace(trace=jnp.zeros_like(state.table.values))

    def learn(
        self, state: TableState, memory: Memory, transitions: Transition, noise: Any
    ) -> tuple[TableState, Memory, Metrics]:
        step = only_step(transitions)
        memory = self.look_ahead(state, memory, step, noise)
        q, next_q = (
            gather(state.table.values, x) for x in (step.observation, step.next_observation)
        )
        errors = jax.vmap(self.errors)(q, next_q, step, memory.next_action)
        index = step.observation, step.action
        table, trace = self.spread(state.table, memory.trace, index, errors, self.gamma)
        return TableState(table, state.clock.advance(len(q))), memory._replace(trace=trace), {}


class QLambda(SARSALambda):
    """Q-learning with traces.

    Watkins's form cuts them at an action that is not greedy, and learns the optimal values. Peng's
    never cuts them; it is often quicker, but its values lean towards those of exploring.
    """

    variant: Literal["watkins", "peng"] = field("watkins", help="Whose form.")

    on_policy = False

    def errors(self, q: Array, next_q: Array, step: Transition, next_action: Any) -> Errors:
        return q_errors(q, next_q, step, self.gamma, cut=self.variant == "watkins")
