"""Evaluating many policies at once, exactly, against the optimum of their models."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from numpy.typing import NDArray

from jaxrl.core import Env, FiniteModel
from jaxrl.planning import optimization
from jaxrl.planning.markov_chains import MAX_LU_STATES, MarkovChain
from jaxrl.planning.models import models_of
from jaxrl.planning.reachability import distances, reachable
from jaxrl.planning.solution import from_start
from jaxrl.planning.sparse_mdp import FloatArray, SparseMDP

STATES_AT_ONCE = 256  # A network reads each state as a one-hot vector.
MAX_ITERATIONS = 10**6
# The last bits of a solution depend on which chains were solved beside it. Those are dropped.
DIGITS = 10


class PolicyOutputs(NamedTuple):
    """What a policy outputs in every state of a model.

    Attributes:
        probabilities: The probability of each action, as `[states, actions]`.
        q_values: The policy's action values as `[states, actions]`, or None if it has none.
        state_values: The policy's state values as `[states]`, or None if it has none.
    """

    probabilities: Any
    q_values: Any
    state_values: Any

    @classmethod
    def of(cls, policy: Any, model: FiniteModel) -> "PolicyOutputs":
        """Calls a policy, which must have `probabilities`, in every state."""

        def outputs(state: Any) -> PolicyOutputs:
            observation, mask = state
            q, value = (
                getattr(policy, name)(observation) if hasattr(policy, name) else None
                for name in cls._fields[1:]
            )
            return cls(policy.probabilities(observation, mask), q, value)

        states = model.observation, model.mask
        return jax.lax.map(outputs, states, batch_size=min(model.states, STATES_AT_ONCE))


class SolvedModels:
    """Models of one shape, stacked on a leading axis, each solved once for each discount factor."""

    def __init__(self, models: FiniteModel) -> None:
        self.process, self.start = SparseMDP.of(models), models.start
        reached = reachable(self.process, self.start)
        # These are the state-action pairs that an episode can reach, and a learner can know about.
        self.live = models.mask & reached.reshape(*self.start.shape, 1)
        self._optimal: dict[float, FloatArray] = {}

    @classmethod
    def of(cls, envs: Sequence[Env]) -> "SolvedModels":
        """Returns the models of environments that differ only in their leaf fields."""
        return cls(models_of(jax.tree.map(lambda *leaves: np.stack(leaves), *envs)))

    @classmethod
    def drawn(cls, envs: Env, keys: jax.Array, count: int) -> "SolvedModels":
        """Returns the models that the first `count` of stacked environments draw with `keys`."""
        return cls(models_of(jax.tree.map(lambda x: x[:count], jax.device_get(_draw(envs, keys)))))

    def optimal_q(self, gamma: float) -> FloatArray:
        """Returns `[models, states, actions]` values, not finite where there is no optimum."""
        if gamma not in self._optimal:
            warm = self.start.shape[1] > MAX_LU_STATES
            values = optimization.policy_iteration(self.process, gamma, MAX_ITERATIONS, warm)
            self._optimal[gamma] = _rounded(values.q).reshape(self.live.shape)
        return self._optimal[gamma]


class ExactEvaluator:
    """Evaluates the policies of the same members, each time that it is called.

    Args:
        models: The members' models.
        model: The index of each member's model, as `[members]`.
        gamma: The discount factor of the discounted return and of the optimality gap.
        own_gamma: The discount factor of each member's own values, as `[members]`.
        time_limit: Each member's time limit as `[members]`, or None if there are no episodes.
    """

    def __init__(
        self,
        models: SolvedModels,
        model: NDArray[Any],
        gamma: float,
        own_gamma: FloatArray,
        time_limit: NDArray[Any] | None,
    ) -> None:
        self._models, self._model, self._start = models, model, models.start[model]
        self._gamma, self._own_gamma, self._time_limit = gamma, own_gamma, time_limit

    def __call__(self, outputs: PolicyOutputs) -> dict[str, FloatArray]:
        """Returns `[members]` results by name, for outputs with a leading member axis.

        The scores count the time limit, while the optimality gap and the errors ignore it.
        """
        process = self._models.process
        legal = process.legal.reshape(self._models.live.shape)[self._model]
        weights = np.asarray(outputs.probabilities, float) * legal
        usable = weights.sum(axis=2, keepdims=True) > 0  # False with NaN or no legal action.
        weights = np.where(usable, weights, legal)
        chain = MarkovChain.of(process, weights / weights.sum(axis=2, keepdims=True), self._model)
        reached = np.isfinite(distances(chain.matrix, self._start.ravel() > 0))
        chain, reached = chain.within(reached), reached.reshape(self._start.shape)

        def spread(values: FloatArray) -> FloatArray:
            full = np.zeros(reached.shape)
            full[reached] = _rounded(values)
            return full

        results = self._scores(chain, reached)
        best = from_start(self._models.optimal_q(self._gamma).max(axis=2), self._models.start)
        own = from_start(spread(chain.values(self._gamma)[0]), self._start)
        with np.errstate(invalid="ignore"):  # Infinity minus infinity is NaN.
            results["optimality_gap"] = np.maximum(best[self._model] - own, 0.0)
            if outputs.q_values is not None:
                results["q_error"] = self._q_error(outputs.q_values)
            if outputs.state_values is not None:
                exact = spread(chain.values(self._own_gamma[reached.nonzero()[0]])[0])
                errors = np.abs(outputs.state_values - exact)
                results["value_error"] = errors.max(axis=1, where=reached, initial=0.0)
        broken = (reached & ~usable[..., 0]).any(axis=1)
        return {name: np.where(broken, np.nan, x) for name, x in results.items()}

    def _scores(self, chain: MarkovChain, reached: Any) -> dict[str, FloatArray]:
        if self._time_limit is None:
            return {}
        member, start = reached.nonzero()[0], self._start[reached]
        scores = np.zeros((3, len(reached)))
        for limit in np.unique(self._time_limit):
            states = self._time_limit[member] == limit
            totals = chain.within(states).totals(start[states], int(limit), self._gamma)
            scores += [np.bincount(member[states], x, len(reached)) for x in totals]
        return dict(
            zip(("return", "discounted_return", "episode_length"), _rounded(scores), strict=True)
        )

    def _q_error(self, q: Any) -> FloatArray:
        errors = np.zeros(len(q))
        for gamma in np.unique(self._own_gamma):
            members = self._own_gamma == gamma
            models = self._model[members]
            differences = np.abs(q[members] - self._models.optimal_q(float(gamma))[models])
            errors[members] = differences.max((1, 2), where=self._models.live[models], initial=0)
        return errors


@jax.jit
def _draw(envs: Env, keys: jax.Array) -> Env:
    return jax.vmap(lambda env, key: env.draw(key))(envs, keys)


def _rounded(values: FloatArray) -> FloatArray:
    usual = np.isfinite(values) & (np.abs(values) > 1e-290)
    scale = 10.0 ** (DIGITS - 1 - np.floor(np.log10(np.abs(np.where(usual, values, 1)))))
    return np.where(usual, np.round(values * scale) / scale, values)
