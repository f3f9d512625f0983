"""A Markov decision mdp in the solvers' form: one sparse matrix and the expected rewards."""

import dataclasses
import functools
from typing import Any

import numpy as np
import scipy  # Its submodules load on first use.
from numpy.typing import NDArray

from jaxrl.core import FiniteModel
from jaxrl.core.model import check_model

EPSILON = float(np.finfo(np.float64).eps)

FloatArray = NDArray[np.float64]
BoolArray = NDArray[np.bool_]


@dataclasses.dataclass(frozen=True)
class SparseMDP:
    """A Markov decision mdp with sparse transitions.

    A state without a legal action is given action 0, which ends the episode with a reward of 0.

    Attributes:
        matrix: The probabilities of the transitions that do not end the episode, as a sparse
            `[states * actions, states]` matrix that stores no zeros.
        reward: The expected rewards, `[states, actions]`.
        ends: Whether an action may end the episode, `[states, actions]`.
        legal: Whether an action is legal, `[states, actions]`.
        going: Which of the model's `[states, actions, outcomes]` outcomes `matrix` stores, in
            order.
    """

    matrix: Any
    reward: FloatArray
    ends: BoolArray
    legal: BoolArray
    going: BoolArray

    @classmethod
    def of(cls, model: FiniteModel) -> "SparseMDP":
        """Validates and converts a model. Stacked models become one MDP with disconnected parts."""
        check_model(model)  # nothing has checked the model of a user's own environment
        outcomes = model.probability.shape[-1]
        legal = model.mask.reshape(-1, model.actions).copy()
        next_state, probability, reward, done = (x.reshape(*legal.shape, -1) for x in model[:4])
        possible = (probability > 0) & legal[..., None]
        going = possible & ~done

        first = np.arange(len(legal), dtype=np.int32) // model.states * model.states
        bounds = np.zeros(legal.size + 1, np.int32)
        np.cumsum(going.sum(axis=2, dtype=np.int32), out=bounds[1:])
        entries = probability[going], (next_state + first[:, None, None])[going], bounds
        matrix = scipy.sparse.csr_array(entries, shape=(legal.size, len(legal)))

        expected = np.where(legal, np.einsum("sak,sak->sa", probability, reward), 0.0)
        size = np.einsum("sak,sak->sa", probability, np.abs(reward))
        expected[np.abs(expected) <= outcomes * EPSILON * size] = 0.0  # rewards that cancel
        ends, no_action = (possible & done).any(axis=2), ~legal.any(axis=1)
        ends[no_action, 0] = legal[no_action, 0] = True
        return cls(matrix, expected, ends, legal, going)

    @property
    def states(self) -> int:
        """The number of states."""
        return len(self.legal)

    @property
    def actions(self) -> int:
        """The number of actions."""
        return int(self.legal.shape[1])

    @functools.cached_property
    def predecessors(self) -> Any:
        """The transpose of `matrix`: for each state, the state-action pairs that lead to it."""
        return self.matrix.T.tocsr()

    def backup(self, value: FloatArray, gamma: float) -> FloatArray:
        """Returns the action values after one Bellman backup; minus infinity where illegal."""
        future = (self.matrix @ value).reshape(self.legal.shape)
        return np.where(self.legal, self.reward + gamma * future, -np.inf)

    def rounding(self, value: FloatArray) -> float:
        """Bounds the rounding error of one backup, including that of the model's own numbers."""
        size = np.abs(self.reward).max() + np.abs(value[np.isfinite(value)]).max(initial=0.0)
        return float((self.going.shape[2] + 3) * EPSILON * size)

    def moves(self, weights: Any) -> Any:
        """Returns the sparse `[states, states]` transitions under `[states, actions]` weights."""
        return action_mixture(weights, np.arange(self.states), self) @ self.matrix


def action_mixture(weights: Any, states: NDArray[Any], mdp: SparseMDP) -> Any:
    """Builds the sparse matrix whose row i mixes the actions of `states[i]` by `weights[i]`.

    Args:
        weights: The weight of each action, `[rows, actions]`.
        states: The state of each row, `[rows]`.
        mdp: The MDP.

    Returns:
        A sparse `[rows, states * actions]` matrix, by which to multiply `mdp.matrix`.
    """
    rows, actions = np.nonzero(weights)
    pairs = states[rows] * mdp.actions + actions
    entries = weights[rows, actions].astype(float), (rows.astype(np.int32), pairs.astype(np.int32))
    return scipy.sparse.csr_array(entries, shape=(len(weights), mdp.legal.size))
