"""Predicting the values of a given policy: TD(0), TD(lambda) and batch TD(0)."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl import rules
from jaxrl.agents.estimates import Estimates, pool, shifted, table_shape
from jaxrl.agents.policies import checked
from jaxrl.agents.stepwise import only_step
from jaxrl.agents.traces import Errors, Tracer
from jaxrl.backend.indexing import gather
from jaxrl.core import (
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
from jaxrl.core.model import policy_table
from jaxrl.core.noise import Uniform, draw, sample
from jaxrl.planning import has_model, model_of


class Prediction(Policy):
    """A fixed policy and the values that were learned for it."""

    weights: Array  # [states, actions]
    values: Array  # [states]

    def state_values(self, observation: Array) -> Array:
        return gather(self.values, checked(Discrete(len(self.values)), observation))

    def probabilities(self, observation: Array, mask: Array | None = None) -> Array:
        weights = gather(self.weights, observation) * (True if mask is None else mask)
        return weights / jnp.sum(weights)

    def __call__(self, observation: Array, mask: Array | None, key: Array) -> Array:
        return sample(self.probabilities(observation, mask), draw(Uniform(), key))


class TDState(NamedTuple):
    table: Estimates
    weights: Array


class TD(Tracer):
    """Follows a given policy and learns its state values (Sutton, 1988).

    By default the nth step of a state is 1 / n**0.6. With `jaxrl.fit` it is batch TD(0).
    """

    gamma: float = field(0.99, ge=0, le=1, help="Discount for each step.")
    lambda_: float = 0.0
    target_policy: tuple[int, ...] | tuple[tuple[float, ...], ...] | None = field(
        None, static=True, help="An action or their chances for each state. By default uniform."
    )

    def unused(self) -> dict[str, str]:
        return super().unused() | ({} if self._traced else {"trace": "lambda_"})

    def check_env(self, env: Env) -> None:
        super().check_env(env)
        if self.target_policy is not None:
            mask = np.ones(table_shape(env), bool)
            if not env.is_drawn and has_model(env) and env.mask_like:
                mask = model_of(env).mask
            try:
                policy_table(self.target_policy, mask)
            except InputError as error:
                raise FieldError("agent.target_policy", str(error)) from None

    def check_data(self, env: Env, data: Transition) -> None:
        for name in ("lambda_", "visit_exponent"):
            if getattr(self, name):
                raise FieldError(f"agent.{name}", "has no meaning in batch TD(0). Remove it.")
        if self.target_policy is not None:
            given = np.array(self.target_policy)[data.observation]
            taken = (
                given == data.action
                if given.ndim == 1
                else given[np.arange(len(given)), data.action]
            )
            if not taken.all():
                index = np.argmin(taken != 0)
                raise FieldError(
                    "agent.target_policy",
                    f"never takes the action of sample {index}. "
                    "The data must come from that policy.",
                )

    def act_noise(self, env: Env) -> Uniform:
        return Uniform()

    def learn_noise(self, env: Env, num_envs: int) -> tuple[()]:
        return ()

    def init(self, key: Array, env: Env, budget: Budget) -> TDState:
        states, actions = table_shape(env)
        weights = np.ones((states, actions)) if self.target_policy is None else self.target_policy
        if np.ndim(weights) == 1:
            weights = np.array(weights)[:, None] == np.arange(actions)
        return TDState(self.estimates((states,)), jnp.asarray(weights, jnp.float32))

    def initial_memory(self, state: TDState) -> Array:
        return jnp.zeros_like(state.table.values)

    def act(
        self, state: TDState, memory: Array, observation: Array, mask: Array | None, noise: Array
    ) -> tuple[Array, Array]:
        return memory, sample(self.policy(state).probabilities(observation, mask), noise)

    def learn(
        self, state: TDState, memory: Array, transitions: Transition, noise: Any
    ) -> tuple[TDState, Array, Metrics]:
        step = only_step(transitions)
        error = self._errors(state, step)
        index, errors = (step.observation,), Errors(error, error, step.discount)
        table, trace = self.spread(state.table, memory, index, errors, self.gamma)
        return state._replace(table=table), trace, {}

    def fit(self, state: TDState, data: Transition, noise: Any) -> tuple[TDState, Metrics]:
        """Applies the updates of the whole data set at once.

        Each state's sum is divided by its visits, which keeps the fixed point and any step stable.
        """
        _, errors = pool(data.observation, len(state.table.values), self._errors(state, data))
        rate = 1.0 if self.learning_rate is None else self.learning_rate
        change = jnp.zeros_like(state.table.values).at[data.observation].set(errors) * rate
        state = state._replace(table=shifted(state.table, change))
        return state, {"largest_error": jnp.max(jnp.abs(errors))}

    def policy(self, state: TDState) -> Prediction:
        return Prediction(state.weights, state.table.values)

    @property
    def _traced(self) -> bool:
        return not isinstance(self.lambda_, float) or self.lambda_ > 0

    def _errors(self, state: TDState, steps: Transition) -> Array:
        values, next_values = (
            state.table.values[x] for x in (steps.observation, steps.next_observation)
        )
        errors = rules.td_error(steps.reward, steps.discount * self.gamma, next_values, values)
        return jnp.float32(errors)
