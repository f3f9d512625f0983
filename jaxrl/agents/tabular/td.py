"""Predicting the state values of a given policy: TD(0), TD(lambda) and batch TD(0).

After each step, every state moves by `step_size * (r + gamma * V(s') - V(s)) * its trace`.
"""

from typing import Any, Literal, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl import rules
from jaxrl.components import tables, traces
from jaxrl.components.n_step import flatten_rollout
from jaxrl.components.policies import choose_action, look_up
from jaxrl.components.requirements import table_shape
from jaxrl.components.tables import index_of
from jaxrl.core import (
    Agent,
    Budget,
    Dict,
    Env,
    FieldError,
    InputError,
    Metrics,
    Policy,
    Transition,
    field,
)
from jaxrl.core.model import policy_probabilities
from jaxrl.core.noise import Uniform, sample
from jaxrl.planning import has_model, model_of


class Prediction(Policy):
    """A fixed policy, as `[states, actions]` weights, and its learned `[states]` values."""

    weights: Array
    values: Array
    space: Dict | None = None

    def state_values(self, observation: Any) -> Array:
        """Returns the learned value of one observation, or of each in a batch."""
        return look_up(self.values, self.space, observation)

    def probabilities(self, observation: Any, mask: Array | None = None) -> Array:
        """Returns the `[..., actions]` probabilities, normalized over the legal actions."""
        weights = look_up(self.weights, self.space, observation)
        weights *= True if mask is None else jnp.broadcast_to(jnp.asarray(mask), weights.shape)
        return weights / jnp.sum(weights, axis=-1, keepdims=True)

    def __call__(
        self, observation: Any, mask: Array | None = None, key: Array | None = None
    ) -> Array:
        """Samples an action of the fixed policy, or without a key takes its likeliest."""
        return choose_action(self.probabilities(observation, mask), key)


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
        shape = table_shape(env)
        weights = np.ones(shape) if self.target_policy is None else self.target_policy
        if np.ndim(weights) == 1:
            weights = np.array(weights)[:, None] == np.arange(shape[-1])
        table = tables.init(self, env.observation_space)
        return TDState(table, jnp.asarray(weights, jnp.float32).reshape(shape))

    def act(
        self, state: TDState, memory: Array, observation: Any, mask: Array | None, noise: Array
    ) -> tuple[Array, Array]:
        """Samples an action of the given policy."""
        return memory, sample(self.policy(state).probabilities(observation, mask), noise)

    def learn(
        self, state: TDState, memory: Array, transitions: Transition, noise: Any
    ) -> tuple[TDState, Array, Metrics]:
        """Updates the traces and the estimates from `[1, num_envs]` transitions."""
        step = flatten_rollout(transitions)
        error = self._errors(state, step)
        index, errors = index_of(step.observation), traces.TDErrors(error, error, step.discount)
        table, trace = traces.update_table(self, state.table, memory, index, errors, self.gamma)
        return state._replace(table=table), trace, {}

    def fit(self, state: TDState, data: Transition, noise: Any) -> tuple[TDState, Metrics]:
        """Applies the updates of all `[samples]` transitions at once.

        Each state moves by its mean error, which keeps the fixed point and makes any step stable.
        """
        values, index = state.table.values, index_of(data.observation)
        entries = jnp.ravel_multi_index(index, values.shape, mode="clip")
        _, errors = tables.mean_by_entry(entries, values.size, self._errors(state, data))
        change = jnp.zeros_like(values).at[index].set(errors)
        table = state.table.add(change * tables.StepSize.of(self).rate)
        return state._replace(table=table), {"largest_error": jnp.max(jnp.abs(errors))}

    def policy(self, state: TDState) -> Prediction:
        """Returns the given policy with its learned values."""
        return Prediction(state.weights, state.table.values, state.table.space)

    def _errors(self, state: TDState, steps: Transition) -> Array:
        value, following = (
            state.table.values[index_of(x)] for x in (steps.observation, steps.next_observation)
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
            mask = _all_legal(env)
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
            table = policy_probabilities(self.target_policy, _all_legal(env))
            taken = table.reshape(table_shape(env))[index_of(data.observation, data.action)]
            for index in np.flatnonzero(taken == 0):
                problem = f"never takes the action of sample {index}."
                raise FieldError(
                    "agent.target_policy", f"{problem} The data must come from that policy."
                )


def _all_legal(env: Env) -> Any:
    """Returns a `[states, actions]` mask. The states of a dictionary are in row-major order."""
    shape = table_shape(env)
    return np.ones(shape, bool).reshape(-1, shape[-1])
