"""Q-learning, SARSA, Expected SARSA and Double Q-learning: one update with four targets.

After each step, `Q(s, a) += step_size * (r + gamma * next_value - Q(s, a))`, where the variants
differ in `next_value`. A terminated step has no next value, and a step that the time limit
truncates does have one. With `n_step` above 1, r is the discounted sum of up to n rewards of one
episode, gamma is raised to their number, and the next value is that of the state after them.

The step size is `learning_rate / visits**visit_exponent`, by default `1 / visits**0.6`. All
parallel instances of the environment share the table. If k of them update one entry at the same
time, that counts as k visits, and the entry moves once by their mean error, with `visits / k` in
place of `visits`. What the agent keeps for one instance, its `Memory`, is reset with each episode.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl import rules
from jaxrl.backend.indexing import gather
from jaxrl.components import exploration, tables
from jaxrl.components.exploration import NO_ACTION, Memory
from jaxrl.components.n_step import Experience, NStepWindow
from jaxrl.components.policies import TablePolicy
from jaxrl.components.requirements import num_actions
from jaxrl.components.tables import index_of
from jaxrl.core import Agent, Budget, Clock, Env, FieldError, Metrics, Transition, field
from jaxrl.core.noise import Uniform


class QLearningState(NamedTuple):
    """The `[states, actions]` table, and the steps that an n-step method has yet to learn from."""

    table: tables.ValueTable
    window: NStepWindow
    clock: Clock


class QLearning(exploration.ExplorationSettings, tables.TableSettings, Agent):
    """Moves Q(s, a) toward the reward plus the best value of the next state (Watkins, 1989).

    By default an entry's nth step size is 1 / n**0.6. learning_rate=1 is the deterministic form.
    """

    gamma: float = field(0.99, ge=0, le=1, help="Discount factor.")
    n_step: int = field(1, ge=1, le=64, help="Rewards in a target before it bootstraps.")

    def init(self, key: Array, env: Env, budget: Budget) -> QLearningState:
        """Returns a table that is filled with `initial_value`."""
        window = NStepWindow.empty(env, self.n_step, budget.num_envs)
        table = tables.init(self, env.observation_space, num_actions(env))
        return QLearningState(table, window, Clock.start(budget))

    def act(
        self, state: QLearningState, memory: Memory, observation: Any, mask: Any, noise: Array
    ) -> tuple[Memory, Array]:
        """Explores around the table's values, by default epsilon-greedily."""
        q = self.q_values(state, observation)
        return memory, exploration.choose(self, q, mask, state.clock, noise, memory.next_action)

    def learn(
        self, state: QLearningState, memory: Memory, transitions: Transition, noise: Any
    ) -> tuple[QLearningState, Memory, Metrics]:
        """Updates one entry for each instance, from `[1, num_envs]` transitions."""
        window, items = state.window.push(transitions, self.gamma)
        index, next_values = self.backup(state, items, noise)
        step_size, ready = tables.StepSize.of(self), window.is_full(state.clock)
        table, metrics = state.table.td_update(
            index, step_size, items.reward, items.discount, next_values, enabled=ready
        )
        return QLearningState(table, window, state.clock.advance(len(next_values))), memory, metrics

    def policy(self, state: QLearningState) -> TablePolicy:
        """Returns the greedy policy of the table."""
        return TablePolicy(state.table.values, state.table.space)

    def q_values(self, state: QLearningState, observation: Any) -> Array:
        """Returns the `[actions]` values that actions are chosen by."""
        return gather(state.table.values, index_of(observation))

    def backup(self, state: QLearningState, items: Experience, noise: Any) -> tuple[Any, Array]:
        """Returns the entries that `[num_envs]` experiences update, and their next values."""
        next_values = jax.vmap(self.next_value, (None, 0))(state, items)
        return index_of(items.observation, items.action), next_values

    def next_value(self, state: QLearningState, item: Experience) -> Array:
        """Returns the highest value of a legal action in the next state."""
        return rules.best_value(self.q_values(state, item.next_observation), item.next_mask)

    def initial_memory(self, state: QLearningState) -> Memory:
        """Keeps nothing for an instance."""
        return Memory()

    def act_noise(self, env: Env) -> Uniform:
        """Declares the draw that samples an action."""
        return Uniform()

    def learn_noise(self, env: Env, num_envs: int) -> Any:
        """Declares that learning draws nothing."""
        return ()

    def check_env(self, env: Env) -> None:
        """Checks that observations and actions are discrete, and few enough."""
        tables.check_env(env)

    def check_budget(self, budget: Budget) -> None:
        """Checks that `budget` completes an n-step target."""
        if budget.steps < (needed := self.n_step * budget.num_envs):
            problem = f"end before the first update. Raise them to {needed} or more."
            raise FieldError("steps", problem)


class ExpectedSARSA(QLearning):
    """Bootstraps from the expected value of the next action under the exploring policy."""

    def next_value(self, state: QLearningState, item: Experience) -> Array:
        """Returns the mean of the next state's values, weighted by their actions' probabilities."""
        next_q = self.q_values(state, item.next_observation)
        behavior = exploration.probabilities(self, next_q, item.next_mask, state.clock)
        return rules.expected_value(next_q, behavior)


class SARSA(QLearning):
    """Bootstraps from the action that is really taken next, so it learns what exploring costs."""

    def init(self, key: Array, env: Env, budget: Budget) -> QLearningState:
        """Makes room in the n-step window for the next action."""
        state = super().init(key, env, budget)
        items = _with_next_action(state.window.experiences, state.window.experiences.action)
        return state._replace(window=state.window._replace(experiences=items))

    def learn(
        self, state: QLearningState, memory: Memory, transitions: Transition, noise: Any
    ) -> tuple[QLearningState, Memory, Metrics]:
        """Chooses each instance's next action before the update. `act` then takes that action."""
        step = jax.tree.map(lambda x: x[0], transitions)
        next_q = self.q_values(state, step.next_observation)
        action = exploration.choose_each(self, next_q, step.next_mask, state.clock, noise)
        return super().learn(
            state, Memory(action), _with_next_action(transitions, action[None]), ()
        )

    def next_value(self, state: QLearningState, item: Experience) -> Array:
        """Returns the value of the next action, which `learn` has paired with its observation."""
        observation, action = item.next_observation
        return rules.pick(self.q_values(state, observation), action)

    def initial_memory(self, state: QLearningState) -> Memory:
        """Starts an episode without a chosen action."""
        return Memory(jnp.int32(NO_ACTION))

    def learn_noise(self, env: Env, num_envs: int) -> Uniform:
        """Declares the draws that sample the next actions."""
        return Uniform((num_envs,))


class DoubleQLearning(QLearning):
    """Keeps two tables, and values the best action of one by the other (van Hasselt, 2010).

    A fair coin chooses the table to update. The agent acts on the mean of both.
    """

    def init(self, key: Array, env: Env, budget: Budget) -> QLearningState:
        """Returns both tables as one of `[states, 2, actions]`."""
        table = tables.init(self, env.observation_space, 2, num_actions(env))
        return super().init(key, env, budget)._replace(table=table)

    def policy(self, state: QLearningState) -> TablePolicy:
        """Returns the greedy policy of the mean of both tables."""
        return TablePolicy(jnp.mean(state.table.values, axis=-2), state.table.space)

    def q_values(self, state: QLearningState, observation: Any) -> Array:
        """Returns the `[actions]` mean of both tables' values."""
        first, second = gather(state.table.values, index_of(observation))
        return (first + second) / 2

    def backup(self, state: QLearningState, items: Experience, noise: Any) -> tuple[Any, Array]:
        """Chooses a table for each experience, and values its best next action by the other."""

        def next_value(item: Experience, coin: Array) -> Array:
            first, second = gather(state.table.values, index_of(item.next_observation))
            own, other = jnp.where(coin, second, first), jnp.where(coin, first, second)
            # Ties are common in a table, so this averages over them.
            return rules.expected_value(other, rules.greedy(own, item.next_mask))

        coins = noise < 0.5
        index = index_of(items.observation, jnp.int32(coins), items.action)
        return index, jax.vmap(next_value)(items, coins)

    def learn_noise(self, env: Env, num_envs: int) -> Uniform:
        """Declares the coins."""
        return Uniform((num_envs,))


def _with_next_action(steps: Any, action: Array) -> Any:
    """Pairs the next observation with the next action, so that both reach the end of a window."""
    return steps._replace(next_observation=(steps.next_observation, action))
