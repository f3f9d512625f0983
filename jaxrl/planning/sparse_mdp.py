"""A decision process as the solvers want it: one sparse matrix and the expected rewards."""

import dataclasses
import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from jaxrl.core import FiniteModel
from jaxrl.core.model import check_model

EPSILON = float(np.finfo(np.float64).eps)

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]


@dataclasses.dataclass(frozen=True)
class SparseMDP:
    """A state without a legal action is given action 0, which ends the episode for nothing."""

    matrix: Any  # sparse [states * actions, states]: the chances of going on; it stores no zero
    reward: Floats  # [states, actions]
    ends: Flags  # [states, actions]: whether the episode may end
    legal: Flags  # [states, actions]
    going: Flags  # [states, actions, outcomes]: the outcomes that the matrix holds, in its order

    @classmethod
    def of(cls, model: FiniteModel) -> "SparseMDP":
        """Models that are stacked on a leading axis become one process with separate parts."""
        check_model(model)  # nothing has checked the model of a user's own environment
        outcomes = model.probability.shape[-1]
        legal = model.mask.reshape(-1, model.actions).copy()
        following, chance, reward, terminal = (x.reshape(*legal.shape, -1) for x in model[:4])
        possible = (chance > 0) & legal[..., None]
        going = possible & ~terminal

        first = np.arange(len(legal), dtype=np.int32) // model.states * model.states
        bounds = np.zeros(legal.size + 1, np.int32)
        np.cumsum(going.sum(axis=2, dtype=np.int32), out=bounds[1:])
        entries = chance[going], (following + first[:, None, None])[going], bounds
        matrix = sparse.csr_array(entries, shape=(legal.size, len(legal)))

        expected = np.where(legal, np.einsum("sak,sak->sa", chance, reward), 0.0)
        size = np.einsum("sak,sak->sa", chance, np.abs(reward))
        expected[np.abs(expected) <= outcomes * EPSILON * size] = 0.0  # rewards that cancel
        ends, over = (possible & terminal).any(axis=2), ~legal.any(axis=1)
        ends[over, 0] = legal[over, 0] = True
        return cls(matrix, expected, ends, legal, going)

    @property
    def states(self) -> int:
        return len(self.legal)

    @property
    def actions(self) -> int:
        return int(self.legal.shape[1])

    @functools.cached_property
    def predecessors(self) -> Any:
        """Sparse `[states, states * actions]`."""
        return self.matrix.T.tocsr()

    def backup(self, value: Floats, gamma: float) -> Floats:
        """Q for one step followed by `value`; minus infinity for an illegal action."""
        future = (self.matrix @ value).reshape(self.legal.shape)
        return np.where(self.legal, self.reward + gamma * future, -np.inf)

    def rounding(self, value: Floats) -> float:
        """A bound on the error of one backup, that of the model's own numbers included."""
        size = np.abs(self.reward).max() + np.abs(value[np.isfinite(value)]).max(initial=0.0)
        return float((self.going.shape[2] + 3) * EPSILON * size)

    def moves(self, weights: Any) -> Any:
        """Sparse `[states, states]`: the sum of the actions' rows, weighted `[states, actions]`."""
        return selection(weights, np.arange(self.states), self) @ self.matrix


def selection(weights: Any, states: NDArray[Any], process: SparseMDP) -> Any:
    """The sparse matrix whose row i mixes the actions of `states[i]` by `weights[i]`."""
    rows, actions = np.nonzero(weights)
    pairs = states[rows] * process.actions + actions
    entries = weights[rows, actions].astype(float), (rows.astype(np.int32), pairs.astype(np.int32))
    return sparse.csr_array(entries, shape=(len(weights), process.legal.size))
