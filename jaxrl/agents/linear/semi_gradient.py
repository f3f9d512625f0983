"""Semi-gradient SARSA(lambda) and Q(lambda), for Q(s, a) = weights . features(s, a).

Each instance has an eligibility trace for every weight, which is cleared with each episode. After a
step the traces decay by gamma * lambda and take in the features of the step's state and action.
Then the weights move by `learning_rate * TD error * trace`. That is linear in the rewards, so
their unit does not matter. The built-in features are those of the standardized observation.
"""

from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array

from jaxrl.backend import matmul_precision
from jaxrl.components import exploration, features, traces
from jaxrl.components.exploration import NO_ACTION, Memory
from jaxrl.components.features import Features, OneHot, Tiles
from jaxrl.components.n_step import flatten_rollout
from jaxrl.components.normalization import Standardizer
from jaxrl.components.policies import GreedyPolicy, map_observations
from jaxrl.components.requirements import num_actions
from jaxrl.core import Agent, Budget, Clock, Env, FieldError, Metrics, Transition, field, schedules
from jaxrl.core.noise import Uniform
from jaxrl.core.spaces import zeros
from jaxrl.core.summation import KahanSum


class LinearPolicy(GreedyPolicy):
    """Is greedy with respect to values that are linear in features."""

    features: Features = struct.field(pytree_node=False)
    weights: Array  # [actions, features], or [features] if each action has features of its own
    standardizer: Standardizer

    @matmul_precision()
    def q_values(self, observation: Any) -> Array:
        """Returns `[..., actions]` values, for one observation or a batch."""

        def values(observation: Any) -> Array:
            x = self.features(self.standardizer(observation))
            return self.weights @ x if x.ndim == 1 else x @ self.weights

        return map_observations(self.standardizer.space, values, observation)

    def gradient(self, observation: Any, action: Array) -> Array:
        """Returns the gradient of Q(observation, action) with respect to the weights."""
        x = self.features(self.standardizer(observation))
        return x[action] if x.ndim == 2 else jnp.outer(jnp.arange(len(self.weights)) == action, x)


class LinearState(NamedTuple):
    """The weights, the compensation of their Kahan summation, and the count of steps."""

    policy: LinearPolicy
    residue: Array
    clock: Clock


class LinearSARSA(exploration.ExplorationSettings, features.FeatureSettings, Agent):
    """Semi-gradient SARSA(lambda) for Q(s, a) = weights . features(s, a)."""

    gamma: float = field(0.99, ge=0, le=1, help="Discount factor.")
    learning_rate: float = field(
        0.2, gt=0, help="Step size. For built-in features 1 is a full step."
    )
    learning_rate_decay: float = field(
        0.95,
        ge=0,
        le=1,
        help="Fraction of the step size that is annealed away, linearly, by the end.",
    )
    lambda_: float = field(0.8, ge=0, le=1, help="Trace decay, which multiplies gamma.")
    trace: Literal["replacing", "accumulating"] | None = field(
        None,
        only_if={"lambda_": bool},
        help="By default replacing for tiles and one-hot features, and otherwise accumulating.",
    )

    on_policy = True  # whether the error needs the next action

    def init(self, key: Array, env: Env, budget: Budget) -> LinearState:
        """Returns weights of 0."""
        basis = features.build(self, env.observation_space)
        *action_axis, size = jax.eval_shape(basis, zeros(env.observation_space)).shape
        weights = jnp.zeros(size if action_axis else (num_actions(env), size), jnp.float32)
        policy = LinearPolicy(basis, weights, features.standardizer(self, env.observation_space))
        return LinearState(policy, jnp.zeros_like(weights), Clock.start(budget))

    def act(
        self, state: LinearState, memory: Memory, observation: Any, mask: Any, noise: Array
    ) -> tuple[Memory, Array]:
        """Explores around the values, unless `learn` has chosen the action already."""
        q = state.policy.q_values(observation)
        return memory, exploration.choose(self, q, mask, state.clock, noise, memory.next_action)

    def learn(
        self, state: LinearState, memory: Memory, transitions: Transition, noise: Any
    ) -> tuple[LinearState, Memory, Metrics]:
        """Updates the traces and the weights from `[1, num_envs]` transitions."""
        step, action = flatten_rollout(transitions), None
        standardizer = state.policy.standardizer.update(step.observation)
        policy = state.policy.replace(standardizer=standardizer)
        q, next_q = policy.q_values(step.observation), policy.q_values(step.next_observation)
        if self.on_policy:
            action = exploration.choose_each(self, next_q, step.next_mask, state.clock, noise)
        errors = jax.vmap(self.errors)(q, next_q, step, action)
        gradients = jax.vmap(policy.gradient)(step.observation, step.action)
        sparse = isinstance(policy.features, OneHot | Tiles)
        replacing = sparse if self.trace is None else self.trace == "replacing"
        decay = self.gamma * self.lambda_
        direction, trace = traces.update(memory.trace, gradients, errors, decay, replacing, sparse)
        rate = schedules.decayed(self.learning_rate, self.learning_rate_decay, state.clock.progress)
        rates = jnp.broadcast_to(policy.features.rates, direction.shape)
        weights, residue = KahanSum(policy.weights, state.residue).plus(rate * rates * direction)
        state = LinearState(policy.replace(weights=weights), residue, state.clock.advance(len(q)))
        return state, Memory(action, trace), {"td_error": jnp.mean(jnp.abs(errors.own))}

    def policy(self, state: LinearState) -> LinearPolicy:
        """Returns the greedy policy of the weights."""
        return state.policy

    def errors(self, q: Array, next_q: Array, step: Transition, action: Any) -> traces.TDErrors:
        """Returns `r + gamma * Q(s', action) - Q(s, a)` for one step."""
        return traces.sarsa_errors(q, next_q, step, action, self.gamma)

    def initial_memory(self, state: LinearState) -> Memory:
        """Starts an episode with empty traces and without a chosen action."""
        action = jnp.int32(NO_ACTION) if self.on_policy else None
        return Memory(action, jnp.zeros_like(state.policy.weights))

    def act_noise(self, env: Env) -> Uniform:
        """Declares the draw that samples an action."""
        return Uniform()

    def learn_noise(self, env: Env, num_envs: int) -> Any:
        """Declares the draws that sample the next actions, if they are needed."""
        return Uniform((num_envs,)) if self.on_policy else ()

    def validate(self) -> None:
        """Refuses replacing traces for dense features."""
        super().validate()
        if self.features == "fourier" and self.trace == "replacing":
            raise FieldError("trace", "cannot be replacing: Fourier features would erase it all.")

    def check_env(self, env: Env) -> None:
        """Checks that the features fit `env`."""
        features.check_env(self, env)


class LinearQ(LinearSARSA):
    """Watkins's semi-gradient Q(lambda) for Q(s, a) = weights . features(s, a).

    With one-hot features, lambda_=0 and learning_rate_decay=0 it is tabular Q-learning.
    """

    on_policy = False

    def errors(self, q: Array, next_q: Array, step: Transition, action: Any) -> traces.TDErrors:
        """Returns the errors with respect to `r + gamma * max Q(s')`. Exploring cuts the traces."""
        return traces.q_errors(q, next_q, step, self.gamma, cut=True)
