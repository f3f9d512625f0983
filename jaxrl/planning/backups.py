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

from jaxrl.backend import GPU_OPTIONS, float64
from jaxrl.backend.indexing import fused_gather, gather
from jaxrl.planning.sparse_mdp import EPSILON, Flags, Floats, SparseMDP

# A model with many states and few outcomes is written out term by term.
UNROLLED_STATES, UNROLLED_OUTCOMES = 500, 64
WORK_IN_A_CALL = 2**28  # outcomes that are read before Ctrl-C gets its turn


class _Tables(struct.PyTreeNode):
    """The last state is an added one that is worth 0. Outcomes that do not go on lead to it."""

    following: Array  # [actions, outcomes, states]
    weight: Array  # [actions, outcomes, states]: gamma times the chance
    reward: Array  # [actions, states]

    def q_values(self, value: Array) -> Array:
        return self.reward + jnp.sum(self.weight * gather(value, self.following), axis=1)

    def best(self, value: Array) -> Array:
        return jnp.max(self.q_values(value), axis=0)


class _Terms(struct.PyTreeNode):
    """The same tables as a sum for each action, in which equal rows are kept once.

    Sweeps wait for memory. On a map, twelve rows of outcomes are four, with constant weights.
    """

    rows: list[Array]  # each [states], or one number for all
    # For each action, positions in `rows`: its reward, and each outcome's weight and next state.
    sums: tuple[tuple[int, tuple[tuple[int, int], ...]], ...] = struct.field(pytree_node=False)

    @classmethod
    def of(cls, following: NDArray[np.int32], weight: Floats, reward: Floats) -> "_Terms":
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
    process: SparseMDP, allowed: Flags, gamma: float, threshold: float, most: int
) -> tuple[Floats, int, bool]:
    """Sweeps from zeros until the values settle. Returns them, the sweeps and whether they did."""
    with float64():
        tables = _tables(process, allowed, gamma)
        value, done, moving = np.zeros(process.states + 1), 0, True
        while moving and done < most:
            sweeps = min(most - done, max(1, WORK_IN_A_CALL // process.going.size))
            value, sweeps, moving = jax.device_get(_iterate(tables, value, threshold, sweeps))
            done += int(sweeps)
        return value[:-1], done, not moving


def induct(process: SparseMDP, gamma: float, steps: int) -> tuple[Floats, NDArray[np.int32]]:
    """The optimal values with `steps` to go, and `[steps, states]` actions, first step first."""
    with float64():
        tables, last = _tables(process, process.legal, gamma), np.zeros(process.states + 1)
        value, policy = jax.device_get(_induct(tables, steps, last))
        return value[:-1], policy[:, :-1]


def _tables(process: SparseMDP, allowed: Flags, gamma: float) -> _Tables | _Terms:
    states, actions, outcomes = process.going.shape
    following = np.full((actions, outcomes, states + 1), states, np.int32)
    weight = np.zeros(following.shape)
    following[..., :-1].transpose(2, 0, 1)[process.going] = process.matrix.indices
    weight[..., :-1].transpose(2, 0, 1)[process.going] = gamma * process.matrix.data
    reward = np.where(allowed, process.reward, -np.inf)
    reward[~allowed.any(axis=1)] = 0.0  # no allowed action reads such a state's value
    np.copyto(following[..., :-1], states, where=~allowed.T[:, None])
    arrays = following, weight, np.pad(reward.T, ((0, 0), (0, 1)))
    if states < UNROLLED_STATES or actions * outcomes > UNROLLED_OUTCOMES:
        return _Tables(*map(jnp.asarray, arrays))
    return _Terms.of(*arrays)


@jax.jit(compiler_options=GPU_OPTIONS)
def _iterate(tables: _Tables | _Terms, value: Array, threshold: Array, most: Array) -> Any:
    def sweep(carry: Any) -> Any:
        old, done, _ = carry
        new = tables.best(old)
        changed = jnp.abs(new - old) > threshold + 4 * EPSILON * jnp.abs(new)
        # However small a value that has only just arrived, it decides the action there.
        return new, done + 1, jnp.any(changed | ((old == 0) & (new != 0)))

    return jax.lax.while_loop(lambda carry: carry[2] & (carry[1] < most), sweep, (value, 0, True))


@jax.jit(static_argnums=1, compiler_options=GPU_OPTIONS)
def _induct(tables: _Tables | _Terms, steps: int, last: Array) -> Any:
    def earlier(value: Array, _: None) -> tuple[Array, Array]:
        q = tables.q_values(value)
        return jnp.max(q, axis=0), jnp.argmax(q, axis=0).astype(jnp.int32)

    return jax.lax.scan(earlier, last, length=steps, reverse=True)
