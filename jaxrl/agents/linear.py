"""Q-learning and SARSA with traces, for values that are linear in features."""

import math
from pathlib import Path
from typing import Any, Literal

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array

from jaxrl.agents import traces
from jaxrl.agents.features import MAX_FEATURES, Features, Fourier, OneHot, Own, Tiles
from jaxrl.agents.policies import GreedyPolicy, count_actions, for_each
from jaxrl.agents.stepwise import Memory, Stepwise, only_step
from jaxrl.backend import matmul_precision
from jaxrl.core import (
    Budget,
    Clock,
    Discrete,
    Env,
    FieldError,
    InputError,
    Metrics,
    Transition,
    field,
    schedules,
)
from jaxrl.core.callables import CallableSpec
from jaxrl.core.errors import suggest
from jaxrl.core.spaces import zeros
from jaxrl.core.summation import KahanSum
from jaxrl.core.tracing import ContractError, explain_errors

KINDS = ("one-hot", "tiles", "fourier")


class LinearPolicy(GreedyPolicy):
    features: Features = struct.field(pytree_node=False)
    weights: Array  # [actions, features], or [features] if each action has features of its own

    @matmul_precision()
    def q_values(self, observation: Array) -> Array:
        def values(observation: Array) -> Array:
            features = self.features(observation)
            return self.weights @ features if features.ndim == 1 else features @ self.weights

        return for_each(self.features.space, values, observation)

    def gradient(self, observation: Array, action: Array) -> Array:
        """Of Q(observation, action), with respect to the weights."""
        features = self.features(observation)
        if features.ndim == 2:
            return features[action]
        return jnp.outer(jnp.arange(len(self.weights)) == action, features)


class LinearState(struct.PyTreeNode):
    policy: LinearPolicy
    residue: Array  # of the weights, as in `KahanSum`
    clock: Clock


def _read_features(given: Any, folder: Path) -> str | CallableSpec | None:
    if given is None or (isinstance(given, str) and given in KINDS):
        return given
    if isinstance(given, str) and ":" not in given:
        raise InputError(f"{given!r} is unknown. {suggest(given, KINDS)}")
    recipe = CallableSpec.of(given)
    # Keywords from a config or a run directory could make any function do anything.
    if not callable(recipe.target) or (isinstance(given, str) and recipe.keywords):
        raise InputError(f"{given!r} should be a function of the observation alone.")
    return recipe


class LinearSARSA(Stepwise):
    """SARSA(lambda) for Q(s, a) = weights . features(s, a), by the semi-gradient rule."""

    features: Any = field(
        None,
        read=_read_features,
        help="one-hot, tiles, fourier or your own function. By default tiles, if not discrete.",
    )
    tilings: int = field(8, ge=1, le=256, help="Shifted grids of tiles.")
    tiles: int = field(8, ge=1, le=2**12, help="Tiles across each element's range.")
    order: int = field(3, ge=1, le=2**12, help="Highest frequency of the Fourier features.")

    learning_rate: float = field(
        0.2, gt=0, help="Step size. For built-in features 1 is a full step."
    )
    learning_rate_decay: float = field(
        0.95, ge=0, le=1, help="Share of the learning rate that is lost, linearly, by the end."
    )
    lambda_: float = field(0.8, ge=0, le=1, help="Share of a trace that is kept, besides gamma.")
    trace: Literal["replacing", "accumulating"] | None = field(
        None,
        help="Whether a feature sets its trace or adds to it. By default tiles and one-hot set.",
    )

    on_policy = True

    def errors(self, q: Array, next_q: Array, step: Transition, next_action: Any) -> traces.Errors:
        return traces.sarsa_errors(q, next_q, step, next_action, self.gamma)

    def unused(self) -> dict[str, str]:
        idle = super().unused()
        if self.features not in (None, "tiles"):
            idle |= dict.fromkeys(("tilings", "tiles"), "features")
        if self.features != "fourier":
            idle["order"] = "features"
        if isinstance(self.lambda_, float) and self.lambda_ == 0:
            idle["trace"] = "lambda_"
        return idle

    def validate(self) -> None:
        if self.features == "fourier" and self.trace == "replacing":
            raise FieldError("trace", "cannot be replacing: Fourier features would erase it all.")

    def check_env(self, env: Env) -> None:
        actions, space = count_actions(env), env.observation_space
        discrete = isinstance(space, Discrete)
        if self.features in KINDS and discrete != (self.features == "one-hot"):
            other = "one-hot" if discrete else "tiles"
            raise FieldError(
                "agent.features", f"{self.features} does not fit {space}. Try {other}."
            )
        for name in {"tilings", "tiles"} & set(self.changed()) if discrete else ():
            raise FieldError(f"agent.{name}", "has no effect, since observations are discrete.")
        if self.features == "fourier" and (self.order + 1) ** math.prod(space.shape) > MAX_FEATURES:
            raise FieldError(
                "agent.order", f"makes more than {MAX_FEATURES:,} features. Lower it, or use tiles."
            )
        if isinstance(self.features, CallableSpec):
            with explain_errors(f"{self.features}, given one observation,", key="agent.features"):
                shape = jax.eval_shape(self._basis(env), zeros(space)).shape
                if not shape or not shape[-1] or shape[:-1] not in ((), (actions,)):
                    raise ContractError(
                        f"should give [features] or [{actions}, features], not {shape}."
                    )

    def init(self, key: Array, env: Env, budget: Budget) -> LinearState:
        basis = self._basis(env)
        *rows, size = jax.eval_shape(basis, zeros(env.observation_space)).shape
        weights = jnp.zeros(size if rows else (count_actions(env), size), jnp.float32)
        return LinearState(
            LinearPolicy(basis, weights), jnp.zeros_like(weights), Clock.start(budget)
        )

    def policy(self, state: LinearState) -> LinearPolicy:
        return state.policy

    def q_values(self, state: LinearState, observation: Array) -> Array:
        return state.policy.q_values(observation)

    def initial_memory(self, state: LinearState) -> Memory:
        return super().initial_memory(state)._replace(trace=jnp.zeros_like(state.policy.weights))

    def learn(
        self, state: LinearState, memory: Memory, transitions: Transition, noise: Any
    ) -> tuple[LinearState, Memory, Metrics]:
        policy, step = state.policy, only_step(transitions)
        memory = self.look_ahead(state, memory, step, noise)
        q, next_q = map(jax.vmap(policy.q_values), (step.observation, step.next_observation))
        errors = jax.vmap(self.errors)(q, next_q, step, memory.next_action)
        gradients = jax.vmap(policy.gradient)(step.observation, step.action)
        sparse = isinstance(policy.features, OneHot | Tiles)
        replacing = sparse if self.trace is None else self.trace == "replacing"
        direction, trace = traces.follow(
            memory.trace, gradients, errors, self.gamma * self.lambda_, replacing, sparse
        )
        rate = schedules.decayed(self.learning_rate, self.learning_rate_decay, state.clock.progress)
        rates = jnp.broadcast_to(policy.features.rates, direction.shape)
        weights, residue = KahanSum(policy.weights, state.residue).plus(rate * rates * direction)
        state = LinearState(policy.replace(weights=weights), residue, state.clock.advance(len(q)))
        return state, memory._replace(trace=trace), {"td_error": jnp.mean(jnp.abs(errors.own))}

    def _basis(self, env: Env) -> Features:
        space = env.observation_space
        if isinstance(self.features, CallableSpec):
            return Own(space, self.features)
        if self.features == "fourier":
            return Fourier(space, self.order)
        if isinstance(space, Discrete):
            return OneHot(space)
        return Tiles(space, self.tilings, self.tiles)


class LinearQ(LinearSARSA):
    """Watkins's Q(lambda) for Q(s, a) = weights . features(s, a), by the semi-gradient rule.

    With one-hot features, lambda_=0 and learning_rate_decay=0 it is tabular Q-learning.
    """

    on_policy = False

    def errors(self, q: Array, next_q: Array, step: Transition, next_action: Any) -> traces.Errors:
        return traces.q_errors(q, next_q, step, self.gamma, cut=True)
