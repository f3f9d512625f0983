"""SARSA(lambda), and the Q(lambda) of Watkins and of Peng.

Each instance has an eligibility trace for every entry of the table, which is cleared with each
episode. After a step the traces decay by gamma * lambda, the visited entry's trace is set to 1 or
raised by 1, and every entry moves by `step_size * TD error * trace`.
"""

from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl.backend.indexing import gather
from jaxrl.components import exploration, tables, traces
from jaxrl.components.exploration import NO_ACTION, Memory
from jaxrl.components.n_step import flatten_rollout
from jaxrl.components.policies import TablePolicy
from jaxrl.components.requirements import num_actions
from jaxrl.components.tables import index_of
from jaxrl.core import Agent, Budget, Clock, Env, Metrics, Transition, field
from jaxrl.core.noise import Uniform


class LambdaState(NamedTuple):
    """The `[states, actions]` table and the count of steps."""

    table: tables.ValueTable
    clock: Clock


class SARSALambda(exploration.ExplorationSettings, traces.TraceSettings, Agent):
    """SARSA with eligibility traces: each TD error also corrects the steps that led to it."""

    gamma: float = field(0.99, ge=0, le=1, help="Discount factor.")

    on_policy = True  # whether the error needs the next action

    def init(self, key: Array, env: Env, budget: Budget) -> LambdaState:
        """Returns a table that is filled with `initial_value`."""
        table = tables.init(self, env.observation_space, num_actions(env))
        return LambdaState(table, Clock.start(budget))

    def act(
        self, state: LambdaState, memory: Memory, observation: Any, mask: Any, noise: Array
    ) -> tuple[Memory, Array]:
        """Explores around the table's values, unless `learn` has chosen the action already."""
        q = gather(state.table.values, index_of(observation))
        return memory, exploration.choose(self, q, mask, state.clock, noise, memory.next_action)

    def learn(
        self, state: LambdaState, memory: Memory, transitions: Transition, noise: Any
    ) -> tuple[LambdaState, Memory, Metrics]:
        """Updates the traces and the table from `[1, num_envs]` transitions."""
        step, action = flatten_rollout(transitions), None
        q, next_q = (
            gather(state.table.values, index_of(x))
            for x in (step.observation, step.next_observation)
        )
        if self.on_policy:
            action = exploration.choose_each(self, next_q, step.next_mask, state.clock, noise)
        errors = jax.vmap(self.errors)(q, next_q, step, action)
        index = index_of(step.observation, step.action)
        table, trace = traces.update_table(
            self, state.table, memory.trace, index, errors, self.gamma
        )
        return LambdaState(table, state.clock.advance(len(q))), Memory(action, trace), {}

    def policy(self, state: LambdaState) -> TablePolicy:
        """Returns the greedy policy of the table."""
        return TablePolicy(state.table.values, state.table.space)

    def errors(self, q: Array, next_q: Array, step: Transition, action: Any) -> traces.TDErrors:
        """Returns `r + gamma * Q(s', action) - Q(s, a)` for one step."""
        return traces.sarsa_errors(q, next_q, step, action, self.gamma)

    def initial_memory(self, state: LambdaState) -> Memory:
        """Starts an episode with empty traces and without a chosen action."""
        action = jnp.int32(NO_ACTION) if self.on_policy else None
        return Memory(action, jnp.zeros_like(state.table.values))

    def act_noise(self, env: Env) -> Uniform:
        """Declares the draw that samples an action."""
        return Uniform()

    def learn_noise(self, env: Env, num_envs: int) -> Any:
        """Declares the draws that sample the next actions, if they are needed."""
        return Uniform((num_envs,)) if self.on_policy else ()

    def check_env(self, env: Env) -> None:
        """Checks that observations and actions are discrete, and few enough."""
        tables.check_env(env)


class QLambda(SARSALambda):
    """Q-learning with eligibility traces.

    Watkins's form cuts them at an action that is not greedy, and learns the optimal values. Peng's
    never cuts them; it is often quicker, but its values lean toward those of the exploring policy.
    """

    variant: Literal["watkins", "peng"] = field("watkins", help="Whose form of Q(lambda).")

    on_policy = False

    def errors(self, q: Array, next_q: Array, step: Transition, action: Any) -> traces.TDErrors:
        """Returns the errors of one step with respect to `r + gamma * max Q(s')`."""
        return traces.q_errors(q, next_q, step, self.gamma, cut=self.variant == "watkins")
