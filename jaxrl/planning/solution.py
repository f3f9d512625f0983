"""What the solvers return."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from jaxrl.core import FiniteModel
from jaxrl.planning.sparse_mdp import Floats


class Values(NamedTuple):
    """A solver's result, in the terms of a `SparseMDP`."""

    value: Floats
    q: Floats
    policy: NDArray[Any]
    converged: bool
    iterations: int
    error_bound: float


@dataclasses.dataclass(frozen=True)
class Solution:
    """Exact values, as float64 NumPy arrays.

    A state without a legal action has the value 0 and the action 0, which is never taken.
    """

    value: Floats  # [states]
    q: Floats  # [states, actions]; minus infinity for an illegal action
    policy: NDArray[Any]  # [states] actions; with a horizon [steps, states], first step first
    start_value: float
    converged: bool
    iterations: int
    error_bound: float  # on `value` and `q`, and on how far the policy's own value is from `value`

    @classmethod
    def of(cls, values: Values, model: FiniteModel) -> "Solution":
        parts = values._replace(q=np.where(model.mask, values.q, -np.inf))._asdict()
        return cls(start_value=float(from_start(values.value, model.start)), **parts)


def from_start(value: Floats, start: Floats) -> Any:
    """The mean over the last axis by the chances in `start`. Other states may be infinite."""
    with np.errstate(invalid="ignore"):
        return np.sum(np.where(start > 0, value, 0.0) * start, axis=-1)
