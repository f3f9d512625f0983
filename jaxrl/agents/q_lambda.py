"""SARSA(lambda), and the Q(lambda) of Watkins and of Peng."""

from typing import Any, Literal

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl import rules
from jaxrl.agents.policies import row
from jaxrl.agents.tabular import Memory, TableState, Tabular, only_step
from jaxrl.agents.traces import Tracer
from jaxrl.core import Metrics, Transition, field


class SARSALambda(Tracer, Tabular):
    """SARSA whose every error also corrects the pairs that led to it."""

    on_policy = True

    def errors(self, values: Array, step: Transition, next_action: Any) -> tuple[Array, Array, Any]:
        """The error of this pair, that of the pairs before it, and whether their traces go on."""
        next_value = rules.pick(row(values, step.next_observation), next_action)
        target = rules.td_target(step.reward, step.discount * self.gamma, next_value)
        error = target - rules.pick(row(values, step.observation), step.action)
        return error, error, True

    def initial_memory(self, state: TableState) -> Memory:
        return super().initial_memory(state)._replace(trace=jnp.zeros_like(state.table.values))

    def learn(
        self, state: TableState, memory: Memory, transitions: Transition, noise: Any
    ) -> tuple[TableState, Memory, Metrics]:
        step = only_step(transitions)
        memory = self.look_ahead(state, memory, step, noise)
        *errors, kept = jax.vmap(self.errors, (None, 0, 0))(
            state.table.values, step, memory.next_action
        )
        index, decay = (step.observation, step.action), kept * self.gamma * self.lambda_
        table, trace = self.spread(state.table, memory.trace, index, errors[0], errors[1], decay)
        return TableState(table, state.clock.advance(len(decay))), memory._replace(trace=trace), {}


class QLambda(SARSALambda):
    """Q-learning with traces.

    Watkins's form cuts them at an action that is not greedy, and learns the optimal values. Peng's
    never cuts them; it is often quicker, but its values lean towards those of exploring.
    """

    variant: Literal["watkins", "peng"] = field("watkins", help="Whose form.")

    on_policy = False

    def errors(self, values: Array, step: Transition, next_action: Any) -> tuple[Array, Array, Any]:
        q, next_q = row(values, step.observation), row(values, step.next_observation)
        target = rules.q_target(step.reward, step.discount * self.gamma, next_q, step.next_mask)
        taken, best = rules.pick(q, step.action), rules.best_value(q, step.mask)
        return target - taken, target - best, self.variant == "peng" or taken == best
