"""Grading many policies at once against the exact optimum."""

from typing import Any, NamedTuple

import jax
import numpy as np
from numpy.typing import NDArray

from jaxrl.core import FiniteModel, Policy
from jaxrl.planning import optimization
from jaxrl.planning.markov_chains import FACTORISE_STATES, MarkovChain
from jaxrl.planning.reachability import distances, reachable
from jaxrl.planning.solution import from_start
from jaxrl.planning.sparse_mdp import Floats, SparseMDP

STATES_AT_ONCE = 256  # a network reads each as a one-hot vector
MAX_ITERATIONS = 10**6
# The last bits of a solution depend on which chains were solved beside it. Those are dropped.
DIGITS = 10


class Answers(NamedTuple):
    """What a policy says in every state of a model. It may have neither kind of values."""

    probabilities: Any  # [states, actions]
    q_values: Any  # [states, actions]
    state_values: Any  # [states]

    @classmethod
    def of(cls, policy: Any, model: FiniteModel) -> "Answers":
        def answer(state: Any) -> Answers:
            observation, mask = state
            q, value = (
                getattr(policy, name)(observation) if hasattr(policy, name) else None
                for name in cls._fields[1:]
            )
            return cls(policy.probabilities(observation, mask), q, value)

        states = model.observation, model.mask
        return jax.lax.map(answer, states, batch_size=min(model.states, STATES_AT_ONCE))

    @staticmethod
    def available(policy: Policy) -> bool:
        return hasattr(policy, "probabilities")


class Problems:
    """Models of one shape, stacked on a leading axis, and their optimal values."""

    def __init__(self, models: FiniteModel) -> None:
        self.process, self.start = SparseMDP.of(models), models.start
        reached = reachable(self.process, self.start)
        # The pairs that an episode can come to, and so a learner can know about.
        self.live = models.mask & reached.reshape(*self.start.shape, 1)
        self._optimal: dict[float, Floats] = {}

    def optimal_q(self, gamma: float) -> Floats:
        """`[problems, states, actions]`; not finite where there is no optimum."""
        if gamma not in self._optimal:
            warm = self.start.shape[1] > FACTORISE_STATES
            values = optimization.policy_iteration(self.process, gamma, MAX_ITERATIONS, warm)
            self._optimal[gamma] = _rounded(values.q).reshape(self.live.shape)
        return self._optimal[gamma]


class Grader:
    """Grades the same members again and again. Its arrays have an entry for each of them."""

    def __init__(
        self,
        problems: Problems,
        problem: NDArray[Any],
        gamma: float,
        own_gamma: Floats,
        time_limit: NDArray[Any] | None,
    ) -> None:
        self._problems, self._problem, self._start = problems, problem, problems.start[problem]
        self._gamma, self._own_gamma, self._time_limit = gamma, own_gamma, time_limit

    def __call__(self, answers: Answers) -> dict[str, Floats]:
        """The scores within the time limit, and the gap and the errors, which ignore it."""
        process = self._problems.process
        legal = process.legal.reshape(self._problems.live.shape)[self._problem]
        weights = np.asarray(answers.probabilities, float) * legal
        usable = weights.sum(axis=2, keepdims=True) > 0  # not with NaN, nor without a legal action
        weights = np.where(usable, weights, legal)
        chain = MarkovChain.of(process, weights / weights.sum(axis=2, keepdims=True), self._problem)
        reached = np.isfinite(distances(chain.matrix, self._start.ravel() > 0))
        chain, reached = chain.within(reached), reached.reshape(self._start.shape)

        def spread(values: Floats) -> Floats:
            full = np.zeros(reached.shape)
            full[reached] = _rounded(values)
            return full

        grades = self._scores(chain, reached)
        best = from_start(self._problems.optimal_q(self._gamma).max(axis=2), self._problems.start)
        own = from_start(spread(chain.values(self._gamma)[0]), self._start)
        with np.errstate(invalid="ignore"):  # infinity minus infinity is NaN
            grades["optimality_gap"] = np.maximum(best[self._problem] - own, 0.0)
            if answers.q_values is not None:
                grades["q_error"] = self._q_error(answers.q_values)
            if answers.state_values is not None:
                exact = spread(chain.values(self._own_gamma[reached.nonzero()[0]])[0])
                errors = np.abs(answers.state_values - exact)
                grades["value_error"] = errors.max(axis=1, where=reached, initial=0.0)
        broken = (reached & ~usable[..., 0]).any(axis=1)
        return {name: np.where(broken, np.nan, grade) for name, grade in grades.items()}

    def _scores(self, chain: MarkovChain, reached: Any) -> dict[str, Floats]:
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

    def _q_error(self, q: Any) -> Floats:
        errors = np.zeros(len(q))
        for gamma in np.unique(self._own_gamma):
            members = self._own_gamma == gamma
            problems = self._problem[members]
            differences = np.abs(q[members] - self._problems.optimal_q(float(gamma))[problems])
            errors[members] = differences.max(
                (1, 2), where=self._problems.live[problems], initial=0
            )
        return errors


def _rounded(values: Floats) -> Floats:
    usual = np.isfinite(values) & (np.abs(values) > 1e-290)
    scale = 10.0 ** (DIGITS - 1 - np.floor(np.log10(np.abs(np.where(usual, values, 1)))))
    return np.where(usual, np.round(values * scale) / scale, values)
