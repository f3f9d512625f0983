"""Bellman backups of all states at once, compiled. The state axis is last, which is fastest."""

import functools
import itertools
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array
from numpy.typing import NDArray

from jaxrl.backend import float64, gpu_options
from jaxrl.backend.indexing import fused_gather, gather
from jaxrl.planning.sparse_mdp import EPSILON, BoolArray, FloatArray, SparseMDP

# A model with many states and few outcomes is written out term by term.
UNROLLED_STATES, UNROLLED_OUTCOMES = 500, 64
WORK_IN_A_CALL = 2**28  # This many outcomes are read before Ctrl-C gets its turn.


class _Tables(struct.PyTreeNode):
    """The last state is an added one that is worth 0. Outcomes that end an episode lead to it."""

    following: Array  # [actions, outcomes, states]
    weight: Array  # [actions, outcomes, states]: gamma times the probability
    reward: Array  # [actions, states]

    def q_values(self, value: Array) -> Array:
        return self.reward + jnp.sum(self.weight * gather(value, self.following), axis=1)

    def best(self, value: Array) -> Array:
        return jnp.max(self.q_values(value), axis=0)


class _Terms(struct.PyTreeNode):
    """The same tables as a sum for each action, in which equal rows are kept once.

    Backups are memory-bound. On a map, twelve rows of outcomes are four, with constant weights.
    """

    rows: list[Array]  # each [states], or one number for all
    # For each action, positions in `rows`: its reward, and each outcome's weight and next state.
    sums: tuple[tuple[int, tuple[tuple[int, int], ...]], ...] = struct.field(pytree_node=False)

    @classmethod
    def of(cls, following: NDArray[np.int32], weight: FloatArray, reward: FloatArray) -> "_Terms":
        kept: dict[tuple[Any, bytes], int] = {}
        rows: list[Array] = []
        added_state = reward.shape[1] - 1

        def position(numbers: Any) -> int:
            found = kept.setdefault((numbers.dtype, numbers.tobytes()), len(rows))
            if found == len(rows):
                rows.append(jnp.asarray(numbers))
            return found

        def terms(action: int) -> Iterator[tuple[int, int]]:
            for weights, targets in zip(weight[action], following[action], strict=True):
                if len(used := weights[targets != added_state]):
                    yield position(weights if np.ptp(used) else used[0]), position(targets)

        return cls(rows, tuple((position(x), tuple(terms(i))) for i, x in enumerate(reward)))

    def q_values(self, value: Array) -> Array:
        return jnp.stack(self._each(value))

    def best(self, value: Array) -> Array:
        return functools.reduce(jnp.maximum, self._each(value))

    def _each(self, value: Array) -> list[Array]:
        def term(weight: int, following: int) -> Array:
            return self.rows[weight] * fused_gather(value, self.rows[following])

        return [sum(itertools.starmap(term, terms), self.rows[x]) for x, terms in self.sums]


def iterate(
    process: SparseMDP, allowed: BoolArray, gamma: float, threshold: float, most: int
) -> tuple[FloatArray, int, bool]:
    """Runs value iteration from zeros until the values converge.

    Args:
        process: The decision process.
        allowed: The actions to maximize over, as `[states, actions]`.
        gamma: The discount factor.
        threshold: The largest change of a value that counts as converged.
        most: The largest number of iterations.

    Returns:
        The `[states]` values, the number of iterations, and whether the values converged.
    """
    with float64():
        tables = _tables(process, allowed, gamma)
        program = jax.jit(_iterate, compiler_options=gpu_options())
        value, done, moving = np.zeros(process.states + 1), 0, True
        while moving and done < most:
            count = min(most - done, max(1, WORK_IN_A_CALL // process.going.size))
            value, count, moving = jax.device_get(program(tables, value, threshold, count))
            done += int(count)
        return value[:-1], done, not moving


def induct(process: SparseMDP, gamma: float, steps: int) -> tuple[FloatArray, NDArray[np.int32]]:
    """Returns the optimal values with `steps` to go, and the `[steps, states]` actions in order."""
    with float64():
        tables, last = _tables(process, process.legal, gamma), np.zeros(process.states + 1)
        program = jax.jit(_induct, static_argnums=1, compiler_options=gpu_options())
        value, policy = jax.device_get(program(tables, steps, last))
        return value[:-1], policy[:, :-1]


def _tables(process: SparseMDP, allowed: BoolArray, gamma: float) -> _Tables | _Terms:
    states, actions, outcomes = process.going.shape
    following = np.full((actions, outcomes, states + 1), states, np.int32)
    weight = np.zeros(following.shape)
    following[..., :-1].transpose(2, 0, 1)[process.going] = process.matrix.indices
    weight[..., :-1].transpose(2, 0, 1)[process.going] = gamma * process.matrix.data
    reward = np.where(allowed, process.reward, -np.inf)
    reward[~allowed.any(axis=1)] = 0.0  # No allowed action reads such a state's value.
    np.copyto(following[..., :-1], states, where=~allowed.T[:, None])
    arrays = following, weight, np.pad(reward.T, ((0, 0), (0, 1)))
    if states < UNROLLED_STATES or actions * outcomes > UNROLLED_OUTCOMES:
        return _Tables(*map(jnp.asarray, arrays))
    return _Terms.of(*arrays)


def _iterate(tables: _Tables | _Terms, value: Array, threshold: Array, most: Array) -> Any:
    def backup(carry: Any) -> Any:
        old, done, _ = carry
        new = tables.best(old)
        changed = jnp.abs(new - old) > threshold + 4 * EPSILON * jnp.abs(new)
        # However small a value that has only just arrived, it decides the action there.
        return new, done + 1, jnp.any(changed | ((old == 0) & (new != 0)))

    return jax.lax.while_loop(lambda carry: carry[2] & (carry[1] < most), backup, (value, 0, True))


def _induct(tables: _Tables | _Terms, steps: int, last: Array) -> Any:
    def earlier(value: Array, _: None) -> tuple[Array, Array]:
        q = tables.q_values(value)
        return jnp.max(q, axis=0), jnp.argmax(q, axis=0).astype(jnp.int32)

    return jax.lax.scan(earlier, last, length=steps, reverse=True)
