"""TD learning of a table of afterstate values (Sutton and Barto, section 1.5).

The value of an action is its known reward plus the value of its afterstate. After each step the
agent chooses its next action, and if that is a greedy one, moves the value of the last afterstate
toward the rest of the reward plus gamma times the value of that action.
"""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl import rules
from jaxrl.backend.indexing import gather
from jaxrl.components import exploration, tables
from jaxrl.components.exploration import NO_ACTION, Memory
from jaxrl.components.n_step import flatten_rollout
from jaxrl.components.policies import AfterstatePolicy
from jaxrl.components.requirements import afterstate_space, is_discrete, state_shape
from jaxrl.core import Agent, Budget, Clock, Discrete, Env, InputError, Metrics, Transition, field
from jaxrl.core.noise import Uniform


class AfterstateTable(AfterstatePolicy):
    """Takes the action whose afterstate is worth most in a table of `[afterstates]` values."""

    values: Array

    def value(self, afterstate: Any) -> Array:
        """Looks the value up."""
        return gather(self.values, tables.flat_index(afterstate_space(self.env), afterstate))


class AfterstateState(NamedTuple):
    """The table, the count of steps, and the rules that give afterstates."""

    table: tables.ValueTable  # with a spare last entry, which absorbs the skipped updates
    clock: Clock
    env: Env


class AfterstateLearner(exploration.ExplorationSettings, tables.TableSettings, Agent):
    """Moves the value of each afterstate toward that of the next, unless that move explored."""

    gamma: float = field(1.0, ge=0, le=1, help="Discount factor.")
    initial_value: float = 0.5

    def init(self, key: Array, env: Env, budget: Budget) -> AfterstateState:
        """Returns a table that is filled with `initial_value`."""
        table = tables.init(self, Discrete(math.prod(state_shape(afterstate_space(env))) + 1))
        return AfterstateState(table, Clock.start(budget), jax.tree.map(jnp.asarray, env))

    def act(
        self, state: AfterstateState, memory: Memory, observation: Any, mask: Any, noise: Array
    ) -> tuple[Memory, Array]:
        """Takes the action that `learn` has chosen, or explores at the start of an episode."""
        q = AfterstateTable(state.env, state.table.values).q_values(observation)
        return memory, exploration.choose(self, q, mask, state.clock, noise, memory.next_action)

    def learn(
        self, state: AfterstateState, memory: Memory, transitions: Transition, noise: Any
    ) -> tuple[AfterstateState, Memory, Metrics]:
        """Chooses the next actions and updates the table, from `[1, num_envs]` transitions."""

        def backup(step: Transition, next_q: Array, next_action: Array) -> tuple[Array, Any]:
            after = state.env.afterstate(step.observation, step.action)
            value = rules.pick(next_q, next_action)
            greedy = step.terminated | (value == rules.best_value(next_q, step.next_mask))
            entry = tables.flat_index(afterstate_space(state.env), after.observation)
            entry = jnp.where(greedy & ~jnp.bool(after.terminated), entry, spare)
            return entry, (step.reward - after.reward, self.gamma * step.discount, value)

        step, spare = flatten_rollout(transitions), len(state.table.values) - 1
        next_q = AfterstateTable(state.env, state.table.values).q_values(step.next_observation)
        actions = exploration.choose_each(self, next_q, step.next_mask, state.clock, noise)
        entries, targets = jax.vmap(backup)(step, next_q, actions)
        table, _ = state.table.td_update((entries,), tables.StepSize.of(self), *targets)
        state = state._replace(table=table, clock=state.clock.advance(len(entries)))
        return state, Memory(actions), {}

    def policy(self, state: AfterstateState) -> AfterstateTable:
        """Returns the greedy policy of the table."""
        return AfterstateTable(state.env, state.table.values[:-1])

    def initial_memory(self, state: AfterstateState) -> Memory:
        """Starts an episode without a chosen action."""
        return Memory(jnp.int32(NO_ACTION))

    def act_noise(self, env: Env) -> Uniform:
        """Declares the draw that samples an action."""
        return Uniform()

    def learn_noise(self, env: Env, num_envs: int) -> Uniform:
        """Declares the draws that sample the next actions."""
        return Uniform((num_envs,))

    def check_env(self, env: Env) -> None:
        """Checks that afterstates are discrete, and few enough."""
        space = afterstate_space(env)
        if not is_discrete(space) or math.prod(state_shape(space)) >= tables.MAX_ENTRIES:
            raise InputError(f"it needs afterstates that a table can hold, and these are {space}.")
