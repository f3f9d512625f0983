"""What the tabular control agents share: a table of action values, and acting on it."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl.agents.estimates import Estimates, Estimator, table_shape
from jaxrl.agents.exploration import Explorer
from jaxrl.agents.policies import TablePolicy, row
from jaxrl.core import Budget, Clock, Env, Transition, field
from jaxrl.core.noise import Uniform, sample


class TableState(NamedTuple):
    table: Estimates
    clock: Clock
    pending: Any = None  # the steps that an n-step method has yet to learn from


class Memory(NamedTuple):
    """Each part is None for the agents that have no use for it."""

    next_action: Any = None  # the one that SARSA has already learned from, or -1
    trace: Any = None


class Tabular(Explorer, Estimator):
    """Learns after every step."""

    gamma: float = field(0.99, ge=0, le=1, help="Discount for each step.")

    on_policy = False  # whether a target needs the next action

    def init(self, key: Array, env: Env, budget: Budget) -> TableState:
        return TableState(self.estimates(table_shape(env)), Clock.start(budget))

    def initial_memory(self, state: TableState) -> Memory:
        return Memory(next_action=jnp.int32(-1) if self.on_policy else None)

    def learn_noise(self, env: Env, num_envs: int) -> Any:
        return Uniform((num_envs,)) if self.on_policy else ()

    def act(
        self,
        state: TableState,
        memory: Memory,
        observation: Array,
        mask: Array | None,
        noise: Array,
    ) -> tuple[Memory, Array]:
        action = self._choose(state, observation, mask, noise)
        if self.on_policy:
            action = jnp.where(memory.next_action < 0, action, memory.next_action)
        return memory, action

    def policy(self, state: TableState) -> TablePolicy:
        return TablePolicy(state.table.values)

    def q_values(self, state: TableState, observation: Array) -> Array:
        """`[actions]`: what actions are chosen by."""
        return row(state.table.values, observation)

    def look_ahead(self, state: TableState, memory: Memory, step: Transition, noise: Any) -> Memory:
        """Chooses each instance's next action now, if a target needs it; `act` then takes it."""
        if not self.on_policy:
            return memory
        choose = jax.vmap(self._choose, (None, 0, 0, 0))
        return memory._replace(
            next_action=choose(state, step.next_observation, step.next_mask, noise)
        )

    def _choose(
        self, state: TableState, observation: Array, mask: Array | None, noise: Array
    ) -> Array:
        return sample(self.explore(self.q_values(state, observation), mask, state.clock), noise)


def only_step(transitions: Transition) -> Transition:
    """`[num_envs]` from a rollout of one step."""
    return jax.tree.map(lambda x: x[0], transitions)
