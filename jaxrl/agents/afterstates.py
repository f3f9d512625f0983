"""Choosing an action by the value of where it leads, and learning those values in a table."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl import rules
from jaxrl.agents.estimates import MAX_ENTRIES, Backup, Estimates, Estimator
from jaxrl.agents.policies import GreedyPolicy, count_actions, for_each, greedy
from jaxrl.agents.stepwise import Memory, Stepwise, only_step
from jaxrl.backend.indexing import gather
from jaxrl.core import Budget, Clock, Discrete, Env, InputError, Metrics, Space, Transition

ACTIONS_AT_ONCE = 16


class AfterstatePolicy(GreedyPolicy):
    """Looks one step ahead, by the rules of `env`."""

    env: Env

    def value(self, afterstate: Array) -> Array:
        """What the side that moved can expect from here on, in the environment's reward units."""
        raise NotImplementedError

    def q_value(self, observation: Array, action: Array) -> Array:
        after = self.env.afterstate(observation, action)
        return after.reward + jnp.where(after.terminated, 0.0, self.value(after.observation))

    def q_values(self, observation: Array, mask: Array | None = None) -> Array:
        """With a mask, the actions after the last legal one are skipped, and are given 0."""
        count, look = count_actions(self.env), jax.vmap(self.q_value, (None, 0))
        space = self.env.observation_space
        if mask is None or count <= ACTIONS_AT_ONCE or np.ndim(observation) != len(space.shape):
            return for_each(space, lambda x: look(x, jnp.arange(count)), observation)

        def some(index: Array, q: Array) -> Array:
            first = jnp.minimum(index * ACTIONS_AT_ONCE, count - ACTIONS_AT_ONCE)
            found = look(observation, first + jnp.arange(ACTIONS_AT_ONCE))
            return jax.lax.dynamic_update_slice(q, jnp.float32(found), [first])

        last = jnp.max(jnp.where(mask, jnp.arange(count), 0))
        return jax.lax.fori_loop(
            0, last // ACTIONS_AT_ONCE + 1, some, jnp.zeros(count, jnp.float32)
        )

    def probabilities(self, observation: Array, mask: Array | None = None) -> Array:
        return greedy(self.q_values(observation, mask), mask)


def afterstate_space(env: Env) -> Space:
    count_actions(env)
    if env.afterstate_space is None:
        raise InputError("it needs `afterstate` and `afterstate_space`, as tic-tac-toe has.")
    return env.afterstate_space


class AfterstateTable(AfterstatePolicy):
    values: Array  # [afterstates]

    def value(self, afterstate: Array) -> Array:
        return gather(self.values, afterstate)


class AfterstateState(NamedTuple):
    table: Estimates  # with one entry more, which takes the updates that are not to be made
    clock: Clock
    env: Env


class AfterstateLearner(Stepwise, Estimator):
    """Moves the value of each afterstate towards that of the next, unless that move explored."""

    gamma: float = 1.0
    initial_value: float = 0.5

    on_policy = True

    def check_env(self, env: Env) -> None:
        space = afterstate_space(env)
        if not isinstance(space, Discrete) or space.n >= MAX_ENTRIES:
            raise InputError(f"it needs afterstates that a table can hold, and these are {space}.")

    def init(self, key: Array, env: Env, budget: Budget) -> AfterstateState:
        space: Any = afterstate_space(env)
        table = self.estimates((space.n + 1,))
        return AfterstateState(table, Clock.start(budget), jax.tree.map(jnp.asarray, env))

    def policy(self, state: AfterstateState) -> AfterstateTable:
        return AfterstateTable(state.env, state.table.values[:-1])

    def q_values(self, state: AfterstateState, observation: Array) -> Array:
        return AfterstateTable(state.env, state.table.values).q_values(observation)

    def learn(
        self, state: AfterstateState, memory: Memory, transitions: Transition, noise: Any
    ) -> tuple[AfterstateState, Memory, Metrics]:
        def backup(step: Transition, next_action: Array) -> tuple[Array, Backup]:
            after = state.env.afterstate(step.observation, step.action)
            next_q = self.q_values(state, step.next_observation)
            value = rules.pick(next_q, next_action)
            kept = step.terminated | (value == rules.best_value(next_q, step.next_mask))
            target = Backup(step.reward - after.reward, self.gamma * step.discount, value)
            return jnp.where(kept & ~jnp.bool(after.terminated), after.observation, spare), target

        step, spare = only_step(transitions), len(state.table.values) - 1
        memory = self.look_ahead(state, memory, step, noise)
        entries, targets = jax.vmap(backup)(step, memory.next_action)
        table, _ = self.move(state.table, (entries,), targets)
        return AfterstateState(table, state.clock.advance(len(entries)), state.env), memory, {}
