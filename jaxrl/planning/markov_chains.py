"""Policy evaluation: the values of a policy's Markov chain, with or without a horizon."""

import dataclasses
from typing import Any

import numpy as np
import scipy  # Its submodules load on first use.
from numpy.typing import NDArray

from jaxrl.planning.reachability import distances
from jaxrl.planning.sparse_mdp import EPSILON, BoolArray, FloatArray, SparseMDP, action_mixture

# LU factorization is fast for small chains, and for large ones that mix slowly, such as maps. A
# chain that mixes fast would fill in the factors, but a few Krylov iterations solve it.
MAX_LU_STATES = 1000
KRYLOV_ITERATIONS = 100
NEGLIGIBLE_PROBABILITY = 1e-30  # that the episode is still running


@dataclasses.dataclass(frozen=True)
class MarkovChain:
    """A Markov reward process, or several that are disconnected from each other.

    Attributes:
        matrix: The probabilities of the transitions that do not end the episode, as a sparse
            `[states, states]` matrix.
        reward: The expected reward in each state, `[states]`.
        ends: Whether the episode may end in each state, `[states]`.
        part: The largest number of states in one of the disconnected processes.
    """

    matrix: Any
    reward: FloatArray
    ends: BoolArray
    part: int

    @classmethod
    def of(
        cls, mdp: SparseMDP, policies: FloatArray, parts: NDArray[Any] | None = None
    ) -> "MarkovChain":
        """Builds the chains that policies induce in an MDP.

        Args:
            mdp: The MDP, which may consist of several disconnected parts of equal size.
            policies: The action probabilities, `[policies, states, actions]`.
            parts: The part of `mdp` that each policy acts in, `[policies]`. By default, policy i
                acts in part i.

        Returns:
            One chain, with a disconnected part for each policy.
        """
        count, size, _ = policies.shape
        parts = np.arange(count) if parts is None else parts
        states = (parts[:, None] * size + np.arange(size)).ravel()
        mix = action_mixture(policies.reshape(len(states), -1), states, mdp)
        moves = mix @ mdp.matrix
        shift = (np.arange(len(states)) - states).repeat(np.diff(moves.indptr))
        indices, indptr = (moves.indices + shift).astype(np.int32), moves.indptr.astype(np.int32)
        matrix = scipy.sparse.csr_array(
            (moves.data, indices, indptr), shape=(len(states), len(states))
        )
        return cls(matrix, mix @ mdp.reward.ravel(), mix @ mdp.ends.ravel() > 0, size)

    def within(self, states: BoolArray) -> "MarkovChain":
        """Restricts the chain to the states in a mask. A transition that leaves them ends it."""
        if states.all():
            return self
        rows = self.matrix[states]
        ends = self.ends[states] | (rows @ ~states > 0)
        return MarkovChain(rows[:, states], self.reward[states], ends, self.part)

    def values(self, gamma: Any) -> tuple[FloatArray, float]:
        """Solves the Bellman equation for the value of each state.

        Without discounting, a state from which rewards accumulate forever is worth plus or minus
        infinity. It is worth NaN if both can happen, or if the sum never converges.

        Args:
            gamma: The discount, as a scalar or `[states]`.

        Returns:
            The `[states]` values, and a bound on the error of the finite ones.
        """
        gamma = np.broadcast_to(gamma, self.reward.shape)
        value, finite = self._recurrent_values(self.ends | (gamma < 1))
        if not finite.any():
            return value, 0.0
        chain = self.within(finite)
        identity = scipy.sparse.eye_array(len(chain.reward), format="csr")
        system = identity - scipy.sparse.diags_array(gamma[finite]) @ chain.matrix
        sides = np.stack([chain.reward, np.ones_like(chain.reward)], axis=1)
        solved = _solve(system, sides, self.part)
        value[finite] = solved[:, 0]
        # The error is at most the residual for each step that is still to come.
        rounding = (np.diff(system.indptr).max() + 3) * EPSILON * 2 * np.abs(solved).max(axis=0)
        residual, slack = np.abs(system @ solved - sides).max(axis=0) + rounding
        return value, float(residual * solved[:, 1].max() / (1 - slack) if slack < 1 else np.inf)

    def _recurrent_values(self, ends: BoolArray) -> tuple[FloatArray, BoolArray]:
        """Returns the values that recurrent classes determine, and the states left to solve."""
        value = np.zeros(len(ends))
        if ends.all():
            return value, ends
        _, component = scipy.sparse.csgraph.connected_components(self.matrix, connection="strong")
        source, target = self.matrix.nonzero()
        exits = source[component[source] != component[target]]
        recurrent = ~np.isin(component, np.union1d(component[ends], component[exits]))
        drift = self._drifts(component, recurrent)[component]
        diverging = (recurrent & (np.isnan(drift) | (sign * drift > 0)) for sign in (1, -1))
        gains, loses = (np.isfinite(distances(self.matrix.T, states)) for states in diverging)
        value[gains], value[loses], value[gains & loses] = np.inf, -np.inf, np.nan
        return value, ~(recurrent | gains | loses)

    def _drifts(self, component: NDArray[Any], recurrent: BoolArray) -> FloatArray:
        """Returns a number with the sign of each recurrent class's mean reward; NaN on a tie."""
        gains = np.bincount(component, recurrent & (self.reward > 0)) > 0
        loses = np.bincount(component, recurrent & (self.reward < 0)) > 0
        drift = gains - loses.astype(float)
        if (mixed := gains & loses).any():  # sum the rewards from one state back to itself
            anchors = np.unique(component, return_index=True)[1][mixed]
            between, value = mixed[component], np.zeros(len(component))
            between[anchors] = False
            value[between], error = self.within(between).values(1.0)
            rounds = self.reward[anchors] + self.matrix[anchors] @ value
            drift[mixed] = np.where(np.abs(rounds) > 2 * error, rounds, np.nan)
        return drift

    def totals(self, start: FloatArray, horizon: int, gamma: float) -> FloatArray:
        """Computes the expected return, discounted return and length within a horizon.

        Where it is cheaper, the transition matrix is squared to take two steps at once, so that the
        cost is logarithmic in the horizon.

        Args:
            start: The probability of starting in each state, `[states]`.
            horizon: The number of steps.
            gamma: The discount of the discounted return.

        Returns:
            The contribution of each state to the three totals, `[3, states]`.
        """
        step, occupancy, weight = self.matrix, start, 1.0
        earned = np.stack([self.reward, self.reward, np.ones_like(self.reward)])
        totals = np.zeros_like(earned)
        while horizon and occupancy.max() > NEGLIGIBLE_PROBABILITY:
            square = horizon > 1 and self._should_square(step, horizon)
            steps = horizon % 2 if square else horizon
            visits, discounted, forward = np.zeros_like(occupancy), np.zeros_like(occupancy), step.T
            for index in range(steps):
                visits += occupancy
                discounted += weight * occupancy
                occupancy, weight = forward @ occupancy, weight * gamma
                if index % 64 == 63 and occupancy.max() <= NEGLIGIBLE_PROBABILITY:
                    break
            totals += earned * [visits, discounted, visits]
            horizon = (horizon - steps) // 2
            if square:
                earned = earned + np.array([[1], [gamma], [1]]) * (step @ earned.T).T
                step, gamma = step @ step, gamma * gamma
        return totals

    def _should_square(self, step: Any, horizon: int) -> bool:
        states, products = step.shape[0], np.diff(step.indptr)[step.indices].sum()
        squaring_cost = states * self.part**2 * np.log2(horizon)
        stepping_cost = float(step.nnz + states + 5000) * horizon  # with Python's overhead per step
        return bool(products <= 1.5 * step.nnz or squaring_cost < stepping_cost)


def _solve(system: Any, sides: FloatArray, part: int) -> FloatArray:
    if part > MAX_LU_STATES:
        with np.errstate(all="ignore"):
            options = {"rtol": 1e-15, "maxiter": KRYLOV_ITERATIONS}
            attempt = np.transpose(
                [scipy.sparse.linalg.bicgstab(system, x, **options)[0] for x in sides.T]
            )
            residual = np.abs(system @ attempt - sides).max(axis=0)
            if np.all(residual <= 100 * EPSILON * np.abs(attempt).max(axis=0)):
                return attempt
    # The diagonal dominates, so there is no need to pivot, and the ordering can be symmetric.
    symmetric = {"diag_pivot_thresh": 0, "options": {"SymmetricMode": True}}
    try:
        return np.asarray(
            scipy.sparse.linalg.splu(system.tocsc(), "MMD_AT_PLUS_A", **symmetric).solve(sides)
        )
    except RuntimeError:  # singular, because the probability of ending is lost in rounding
        return np.full(sides.shape, np.nan)
