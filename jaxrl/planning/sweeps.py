"""Bellman backups of all states at once, compiled. The state axis is last, which is fastest."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from jaxrl.planning.process import EPSILON, Flags, Floats, Process

UNROLLED_OUTCOMES = 64  # of one state, over all its actions
WORK_IN_A_CALL = 2**28  # outcomes that are read before Ctrl-C gets its turn


class _Tables(NamedTuple):
    following: Array  # [actions, outcomes, states]
    weight: Array  # [actions, outcomes, states]: gamma times the chance
    reward: Array  # [actions, states]


def iterate(
    process: Process, allowed: Flags, gamma: float, threshold: float, most: int
) -> tuple[Floats, int, bool]:
    """Sweeps from zeros until the values settle. Returns them, the sweeps and whether they did."""
    with jax.enable_x64(True):
        tables = _tables(process, allowed, gamma)
        value, done, moving = np.zeros(process.states), 0, True
        while moving and done < most:
            sweeps = min(most - done, max(1, WORK_IN_A_CALL // tables.weight.size))
            value, sweeps, moving = jax.device_get(_iterate(tables, value, threshold, sweeps))
            done += int(sweeps)
        return value, done, not moving


def induct(process: Process, gamma: float, steps: int) -> tuple[Floats, NDArray[np.int32]]:
    """The optimal values with `steps` to go, and `[steps, states]` actions, first step first."""
    with jax.enable_x64(True):
        return jax.device_get(_induct(_tables(process, process.legal, gamma), steps))


def _tables(process: Process, allowed: Flags, gamma: float) -> _Tables:
    matrix, shape = process.matrix, allowed.shape
    first = matrix.indptr[:-1].reshape(shape).T
    counts = np.where(allowed, np.diff(matrix.indptr).reshape(shape), 0).T
    following = np.zeros((process.actions, max(1, counts.max()), process.states), np.int32)
    weight = np.zeros(following.shape)
    for slot in range(counts.max()):
        used = counts > slot
        following[:, slot][used] = matrix.indices[first[used] + slot]
        weight[:, slot][used] = gamma * matrix.data[first[used] + slot]
    reward = np.where(allowed, process.reward, -np.inf)
    reward[~allowed.any(axis=1)] = 0.0  # no allowed action reads such a state's value
    return _Tables(jnp.asarray(following), jnp.asarray(weight), jnp.asarray(reward.T))


def _backup(tables: _Tables, value: Array) -> tuple[Array, Array]:
    """The next values, and Q as `[actions, states]`."""

    def future(index: Any) -> Array:
        read = value.at[tables.following[index]]
        return tables.weight[index] * read.get(
            mode="promise_in_bounds", wrap_negative_indices=False
        )

    actions, outcomes, _ = tables.weight.shape
    if actions * outcomes > UNROLLED_OUTCOMES:
        q = tables.reward + jnp.sum(future(...), axis=1)
        return jnp.max(q, axis=0), q
    rows = [
        sum((future((action, slot)) for slot in range(outcomes)), tables.reward[action])
        for action in range(actions)
    ]
    return functools.reduce(jnp.maximum, rows), jnp.stack(rows)


@jax.jit
def _iterate(tables: _Tables, value: Array, threshold: Array, most: Array) -> Any:
    def sweep(carry: Any) -> Any:
        old, done, _ = carry
        new, _ = _backup(tables, old)
        changed = jnp.abs(new - old) > threshold + 4 * EPSILON * jnp.abs(new)
        # However small a value that has only just arrived, it decides the action there.
        return new, done + 1, jnp.any(changed | ((old == 0) & (new != 0)))

    return jax.lax.while_loop(lambda carry: carry[2] & (carry[1] < most), sweep, (value, 0, True))


@jax.jit(static_argnums=1)
def _induct(tables: _Tables, steps: int) -> Any:
    def earlier(value: Array, _: None) -> tuple[Array, Array]:
        value, q = _backup(tables, value)
        return value, jnp.argmax(q, axis=0).astype(jnp.int32)

    return jax.lax.scan(earlier, jnp.zeros(tables.reward.shape[1]), length=steps, reverse=True)
