"""Q-learning, SARSA, Expected SARSA and Double Q-learning: one update, with four targets."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl import rules
from jaxrl.agents.estimates import Backup, table_shape
from jaxrl.agents.n_step import Experience, Pending, fold
from jaxrl.agents.policies import TablePolicy
from jaxrl.agents.stepwise import Memory, only_step
from jaxrl.agents.tabular import TableState, Tabular
from jaxrl.backend.indexing import gather
from jaxrl.core import Budget, Env, FieldError, Metrics, Transition, field
from jaxrl.core.noise import Uniform


class QLearning(Tabular):
    """Moves Q(s, a) towards the reward plus the best value of the next state (Watkins, 1989).

    By default the nth step of an entry is 1 / n**0.6. learning_rate=1 is the deterministic form.
    """

    n_step: int = field(1, ge=1, le=64, help="Rewards in a target before it bootstraps.")

    def next_value(self, state: TableState, item: Experience, extra: Any) -> Array:
        """What the target bootstraps from."""
        return rules.best_value(gather(state.table.values, item.next_observation), item.next_mask)

    def check_budget(self, budget: Budget) -> None:
        if budget.steps < (needed := self.n_step * budget.num_envs):
            raise FieldError(
                "steps", f"end before the first update. Raise them to {needed} or more."
            )

    def init(self, key: Array, env: Env, budget: Budget) -> TableState:
        blank = Transition.zeros(env, (self.n_step - 1, budget.num_envs))
        pending = Pending.blank(self._with_action(blank, blank.action))
        return super().init(key, env, budget)._replace(pending=pending)

    def learn(
        self, state: TableState, memory: Memory, transitions: Transition, noise: Any
    ) -> tuple[TableState, Memory, Metrics]:
        step = only_step(transitions)
        memory = self.look_ahead(state, memory, step, noise)
        steps = jax.tree.map(lambda x: x[None], self._with_action(step, memory.next_action))
        pending, items = fold(state.pending, steps, self.gamma)
        index, extra = self._entries(items, noise)
        next_values = jax.vmap(self.next_value, (None, 0, 0))(state, items, extra)
        backup = Backup(items.reward, items.discount, next_values)
        ready = self.n_step == 1 or state.clock.steps.as_float() >= pending.ended.size
        table, metrics = self.move(state.table, index, backup, ready)
        return TableState(table, state.clock.advance(len(next_values)), pending), memory, metrics

    def _entries(self, items: Experience, noise: Any) -> tuple[tuple[Array, ...], Any]:
        """The entries to update, and whatever else `next_value` needs to know about them."""
        return (items.observation, items.action), None

    def _with_action(self, step: Transition, next_action: Any) -> Transition:
        """The next action travels with the next observation, to wherever a window ends."""
        pair: Any = step.next_observation, next_action
        return step._replace(next_observation=pair) if self.on_policy else step


class SARSA(QLearning):
    """Bootstraps from the action that is really taken next, so it learns what exploring costs."""

    on_policy = True

    def next_value(self, state: TableState, item: Experience, extra: Any) -> Array:
        observation, action = item.next_observation
        return rules.pick(gather(state.table.values, observation), action)


class ExpectedSARSA(QLearning):
    """Bootstraps from the mean value of the next action, by the chances of exploring."""

    def next_value(self, state: TableState, item: Experience, extra: Any) -> Array:
        next_q = gather(state.table.values, item.next_observation)
        return rules.expected_value(next_q, self.explore(next_q, item.next_mask, state.clock))


class DoubleQLearning(QLearning):
    """Two tables: a coin picks one to update, with the other's value of its own best action.

    It acts on their mean (van Hasselt, 2010).
    """

    def next_value(self, state: TableState, item: Experience, extra: Any) -> Array:
        first, second = gather(state.table.values, item.next_observation)
        own, other = jnp.where(extra, second, first), jnp.where(extra, first, second)
        # Ties are common in a table, and the first of them is seldom the one that the other knows.
        return rules.expected_value(other, rules.greedy(own, item.next_mask))

    def learn_noise(self, env: Env, num_envs: int) -> Uniform:
        return Uniform((num_envs,))

    def init(self, key: Array, env: Env, budget: Budget) -> TableState:
        states, actions = table_shape(env)
        return super().init(key, env, budget)._replace(table=self.estimates((states, 2, actions)))

    def q_values(self, state: TableState, observation: Array) -> Array:
        first, second = gather(state.table.values, observation)
        return (first + second) / 2

    def policy(self, state: TableState) -> TablePolicy:
        return TablePolicy(jnp.mean(state.table.values, axis=1))

    def _entries(self, items: Experience, noise: Any) -> tuple[tuple[Array, ...], Any]:
        coin = noise < 0.5
        return (items.observation, jnp.int32(coin), items.action), coin
