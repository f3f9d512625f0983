"""What a fixed policy earns: its Markov chain, summed for ever or over a horizon."""

import dataclasses
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csgraph, linalg

from jaxrl.planning.reachability import distances
from jaxrl.planning.sparse_mdp import EPSILON, Flags, Floats, SparseMDP, selection

# Factorising is quick for small chains, and for large ones that mix slowly, such as maps. Those
# that mix fast would fill the factors in, but a few Krylov iterations solve them.
FACTORISE_STATES = 1000
KRYLOV_ITERATIONS = 100
NEGLIGIBLE = 1e-30  # a chance of still playing


@dataclasses.dataclass(frozen=True)
class MarkovChain:
    """One Markov chain, or several side by side, each of at most `part` states."""

    matrix: Any  # sparse [states, states]: the chances of going on
    reward: Floats
    ends: Flags
    part: int

    @classmethod
    def of(
        cls, process: SparseMDP, policies: Floats, parts: NDArray[Any] | None = None
    ) -> "MarkovChain":
        """The chains of `[policies, states, actions]`, each in its part of the process."""
        count, size, _ = policies.shape
        parts = np.arange(count) if parts is None else parts
        states = (parts[:, None] * size + np.arange(size)).ravel()
        mix = selection(policies.reshape(len(states), -1), states, process)
        moves = mix @ process.matrix
        shift = (np.arange(len(states)) - states).repeat(np.diff(moves.indptr))
        entries = (
            moves.data,
            (moves.indices + shift).astype(np.int32),
            moves.indptr.astype(np.int32),
        )
        matrix = sparse.csr_array(entries, shape=(len(states), len(states)))
        return cls(matrix, mix @ process.reward.ravel(), mix @ process.ends.ravel() > 0, size)

    def within(self, states: Flags) -> "MarkovChain":
        """The chain on some of its states. It ends where it would leave them."""
        if states.all():
            return self
        rows = self.matrix[states]
        ends = self.ends[states] | (rows @ ~states > 0)
        return MarkovChain(rows[:, states], self.reward[states], ends, self.part)

    def values(self, gamma: Any) -> tuple[Floats, float]:
        """The value of each state, and a bound on the error of the finite ones.

        `gamma` may be one for each state. A chain that earns for ever without discounting is worth
        plus or minus infinity, or NaN where it may do either or its sum never settles.
        """
        gamma = np.broadcast_to(gamma, self.reward.shape)
        value, finite = self._unending(self.ends | (gamma < 1))
        if not finite.any():
            return value, 0.0
        chain = self.within(finite)
        identity = sparse.eye_array(len(chain.reward), format="csr")
        system = identity - sparse.diags_array(gamma[finite]) @ chain.matrix
        sides = np.stack([chain.reward, np.ones_like(chain.reward)], axis=1)
        solved = _solve(system, sides, self.part)
        value[finite] = solved[:, 0]
        # The error is at most the residual for each step that is still to come.
        rounding = (np.diff(system.indptr).max() + 3) * EPSILON * 2 * np.abs(solved).max(axis=0)
        residual, doubt = np.abs(system @ solved - sides).max(axis=0) + rounding
        return value, float(residual * solved[:, 1].max() / (1 - doubt) if doubt < 1 else np.inf)

    def _unending(self, ends: Flags) -> tuple[Floats, Flags]:
        """The values that loops without an end decide, and which states are left to solve for."""
        value = np.zeros(len(ends))
        if ends.all():
            return value, ends
        _, component = csgraph.connected_components(self.matrix, connection="strong")
        source, target = self.matrix.nonzero()
        leaky = np.union1d(
            component[ends], component[source[component[source] != component[target]]]
        )
        endless = ~np.isin(component, leaky)
        drift = self._drifts(component, endless)[component]
        gains, loses = (
            np.isfinite(distances(self.matrix.T, endless & (np.isnan(drift) | (sign * drift > 0))))
            for sign in (1, -1)
        )
        value[gains], value[loses], value[gains & loses] = np.inf, -np.inf, np.nan
        return value, ~(endless | gains | loses)

    def _drifts(self, component: NDArray[Any], endless: Flags) -> Floats:
        """For each endless loop, a number with the sign of its mean reward; NaN if they cancel."""
        gains, loses = (
            np.bincount(component, endless & x) > 0 for x in (self.reward > 0, self.reward < 0)
        )
        drift = gains - loses.astype(float)
        if (mixed := gains & loses).any():  # the rewards of one round, from a state back to it
            anchors = np.unique(component, return_index=True)[1][mixed]
            between, value = mixed[component], np.zeros(len(component))
            between[anchors] = False
            value[between], error = self.within(between).values(1.0)
            rounds = self.reward[anchors] + self.matrix[anchors] @ value
            drift[mixed] = np.where(np.abs(rounds) > 2 * error, rounds, np.nan)
        return drift

    def totals(self, start: Floats, horizon: int, gamma: float) -> Floats:
        """What is earned from `start` within the horizon: `[3, states]`, to be summed over states.

        The rows are the return, the discounted return and the length. Where it is cheaper, two
        steps are joined into one, so that a long horizon costs only its logarithm.
        """
        step, here, weight = self.matrix, start, 1.0
        earned = np.stack([self.reward, self.reward, np.ones_like(self.reward)])
        totals = np.zeros_like(earned)
        while horizon and here.max() > NEGLIGIBLE:
            join = horizon > 1 and self._repays_joining(step, horizon)
            steps = horizon % 2 if join else horizon
            visits, discounted, forward = np.zeros_like(here), np.zeros_like(here), step.T
            for index in range(steps):
                visits += here
                discounted += weight * here
                here, weight = forward @ here, weight * gamma
                if index % 64 == 63 and here.max() <= NEGLIGIBLE:
                    break
            totals += earned * [visits, discounted, visits]
            horizon = (horizon - steps) // 2
            if join:
                earned = earned + np.array([[1], [gamma], [1]]) * (step @ earned.T).T
                step, gamma = step @ step, gamma * gamma
        return totals

    def _repays_joining(self, step: Any, horizon: int) -> bool:
        states, products = step.shape[0], np.diff(step.indptr)[step.indices].sum()
        joined_throughout = states * self.part**2 * np.log2(horizon)
        stepwise = float(step.nnz + states + 5000) * horizon  # with Python's cost for each step
        return bool(products <= 1.5 * step.nnz or joined_throughout < stepwise)


def _solve(system: Any, sides: Floats, part: int) -> Floats:
    if part > FACTORISE_STATES:
        with np.errstate(all="ignore"):
            attempt = np.transpose(
                [
                    linalg.bicgstab(system, x, rtol=1e-15, maxiter=KRYLOV_ITERATIONS)[0]
                    for x in sides.T
                ]
            )
            residual = np.abs(system @ attempt - sides).max(axis=0)
            if np.all(residual <= 100 * EPSILON * np.abs(attempt).max(axis=0)):
                return attempt
    # The diagonal dominates, so there is no need to pivot, and the ordering can be symmetric.
    options = {"diag_pivot_thresh": 0, "options": {"SymmetricMode": True}}
    try:
        return np.asarray(linalg.splu(system.tocsc(), "MMD_AT_PLUS_A", **options).solve(sides))
    except RuntimeError:  # singular: the chance of an ending is lost in the rounding
        return np.full(sides.shape, np.nan)
