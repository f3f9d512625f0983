"""What the solvers return."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from jaxrl.core import FiniteModel
from jaxrl.planning.sparse_mdp import FloatArray


class SolverResult(NamedTuple):
    """The fields of a `Solution` that a solver computes, on the states of a `SparseMDP`."""

    value: FloatArray
    q: FloatArray
    policy: NDArray[Any]
    converged: bool
    iterations: int
    error_bound: float


@dataclasses.dataclass(frozen=True)
class Solution:
    """The exact values of an optimal or a given policy, as float64 NumPy arrays.

    A state without a legal action has the value 0 and the action 0, which is never taken.

    Attributes:
        value: The state values, `[states]`.
        q: The action values, `[states, actions]`. That of an illegal action is minus infinity.
        policy: From `solve`, the optimal actions, `[states]`, or with a horizon `[steps, states]`,
            starting with the first step. From `evaluate_policy`, the policy that was evaluated.
        start_value: The expected value of the start state.
        converged: Whether the solver converged. It is false if the iterations ran out, or if a loop
            earns reward forever at gamma 1.
        iterations: The number of iterations that were run.
        error_bound: A bound on the error of `value` and `q`, and on the difference between `value`
            and the policy's own value. It includes rounding errors.
    """

    value: FloatArray
    q: FloatArray
    policy: NDArray[Any]
    start_value: float
    converged: bool
    iterations: int
    error_bound: float

    @classmethod
    def of(cls, result: SolverResult, model: FiniteModel) -> "Solution":
        """Completes a solver's result with the legal actions and the start of its model."""
        parts = result._replace(q=np.where(model.mask, result.q, -np.inf))._asdict()
        return cls(start_value=float(from_start(result.value, model.start)), **parts)


def from_start(value: FloatArray, start: FloatArray) -> Any:
    """Averages the last axis under `start`. States of probability 0 may have infinite values."""
    with np.errstate(invalid="ignore"):
        return np.sum(np.where(start > 0, value, 0.0) * start, axis=-1)
