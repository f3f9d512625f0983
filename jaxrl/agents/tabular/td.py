"""Predicting the state values of a given policy: TD(0), TD(lambda) and batch TD(0).

After each step, every state moves by `step_size * (r + gamma * V(s') - V(s)) * its trace`.
"""

from typing import Any, Literal, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl import rules
from jaxrl.backend.indexing import gather
from jaxrl.components import tables, traces
from jaxrl.components.n_step import flatten_rollout
from jaxrl.components.policies import check_observation
from jaxrl.components.requirements import table_shape
from jaxrl.core import (
    Agent,
    Budget,
    Discrete,
    Env,
    FieldError,
    InputError,
    Metrics,
    Policy,
    Transition,
    field,
)
from jaxrl.core.model import policy_probabilities
from jaxrl.core.noise import Uniform, draw, sample
from jaxrl.planning import has_model, model_of


class Prediction(Policy):
    """A fixed policy, as `[states, actions]` weights, and its learned `[states]` values."""

    weights: Array
    values: Array

    def state_values(self, observation: Array) -> Array:
        """Returns the learned value of one observation, or of each in a batch."""
        return gather(self.values, check_observation(Discrete(len(self.values)), observation))

    def probabilities(self, observation: Array, mask: Array | None = None) -> Array:
        """Returns the `[actions]` probabilities in one state, normalized over the legal actions."""
        weights = gather(self.weights, observation) * (True if mask is None else mask)
        return weights / jnp.sum(weights)

    def __call__(self, observation: Array, mask: Array | None, key: Array) -> Array:
        """Samples an action of the fixed policy."""
        return sample(self.probabilities(observation, mask), draw(Uniform(), key))


class TDState(NamedTuple):
    """The `[states]` estimates, and the `[states, actions]` weights of the policy."""

    table: tables.ValueTable
    weights: Array


class TD(traces.TraceSettings, Agent):
    """Follows a given policy and learns its state values (Sutton, 1988).

    By default a state's nth step size is 1 / n**0.6. With `jaxrl.fit` it is batch TD(0).
    """

    gamma: float = field(0.99, ge=0, le=1, help="Discount factor.")
    lambda_: float = 0.0
    trace: Literal["replacing", "accumulating"] = field("replacing", only_if={"lambda_": bool})
    target_policy: tuple[int, ...] | tuple[tuple[float, ...], ...] | None = field(
        None, static=True, help="An action, or their probabilities, per state. By default uniform."
    )

    def init(self, key: Array, env: Env, budget: Budget) -> TDState:
        """Returns estimates of `initial_value`, and the policy as a table."""
        states, actions = table_shape(env)
        weights = np.ones((states, actions)) if self.target_policy is None else self.target_policy
        if np.ndim(weights) == 1:
            weights = np.array(weights)[:, None] == np.arange(actions)
        return TDState(tables.init(self, (states,)), jnp.asarray(weights, jnp.float32))

    def act(
        self, state: TDState, memory: Array, observation: Array, mask: Array | None, noise: Array
    ) -> tuple[Array, Array]:
        """Samples an action of the given policy."""
        return memory, sample(self.policy(state).probabilities(observation, mask), noise)

    def learn(
        self, state: TDState, memory: Array, transitions: Transition, noise: Any
    ) -> tuple[TDState, Array, Metrics]:
        """Updates the traces and the estimates from `[1, num_envs]` transitions."""
        step = flatten_rollout(transitions)
        error = self._errors(state, step)
        index, errors = (step.observation,), traces.TDErrors(error, error, step.discount)
        table, trace = traces.update_table(self, state.table, memory, index, errors, self.gamma)
        return state._replace(table=table), trace, {}

    def fit(self, state: TDState, data: Transition, noise: Any) -> tuple[TDState, Metrics]:
        """Applies the updates of all `[samples]` transitions at once.

        Each state moves by its mean error, which keeps the fixed point and makes any step stable.
        """
        values = state.table.values
        _, errors = tables.mean_by_entry(data.observation, len(values), self._errors(state, data))
        change = jnp.zeros_like(values).at[data.observation].set(errors)
        table = state.table.add(change * tables.StepSize.of(self).rate)
        return state._replace(table=table), {"largest_error": jnp.max(jnp.abs(errors))}

    def policy(self, state: TDState) -> Prediction:
        """Returns the given policy with its learned values."""
        return Prediction(state.weights, state.table.values)

    def _errors(self, state: TDState, steps: Transition) -> Array:
        value, following = (
            state.table.values[x] for x in (steps.observation, steps.next_observation)
        )
        errors = rules.td_error(steps.reward, steps.discount * self.gamma, following, value)
        return jnp.float32(errors)

    def initial_memory(self, state: TDState) -> Array:
        """Starts an episode with empty traces."""
        return jnp.zeros_like(state.table.values)

    def act_noise(self, env: Env) -> Uniform:
        """Declares the draw that samples an action."""
        return Uniform()

    def learn_noise(self, env: Env, num_envs: int) -> tuple[()]:
        """Declares that learning draws nothing."""
        return ()

    def check_env(self, env: Env) -> None:
        """Checks that a table fits `env`, and that the policy takes only legal actions."""
        tables.check_env(env)
        if self.target_policy is not None:
            mask = np.ones(table_shape(env), bool)
            if not env.is_drawn and has_model(env) and env.mask_like:
                mask = model_of(env).mask
            try:
                policy_probabilities(self.target_policy, mask)
            except InputError as error:
                raise FieldError("agent.target_policy", str(error)) from None

    def check_data(self, env: Env, data: Transition) -> None:
        """Refuses the fields of online TD, and data that the policy cannot have produced."""
        for name in ("lambda_", "visit_exponent"):
            if getattr(self, name):
                raise FieldError(f"agent.{name}", "has no meaning in batch TD(0). Remove it.")
        if self.target_policy is not None:
            table = policy_probabilities(self.target_policy, np.ones(table_shape(env), bool))
            for index in np.flatnonzero(table[data.observation, data.action] == 0):
                problem = f"never takes the action of sample {index}."
                raise FieldError(
                    "agent.target_policy", f"{problem} The data must come from that policy."
                )
