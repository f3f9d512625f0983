"""Bellman backups of all states at once, compiled. The state axis is last, which is fastest."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array
from numpy.typing import NDArray

from jaxrl.core import indexing
from jaxrl.core.backend import GPU_OPTIONS, float64
from jaxrl.planning.process import EPSILON, Flags, Floats, Process

# A model with many states and few outcomes is written out term by term.
UNROLLED_STATES, UNROLLED_OUTCOMES = 500, 64
WORK_IN_A_CALL = 2**28  # outcomes that are read before Ctrl-C gets its turn


class _Tables(struct.PyTreeNode):
    """The last state is an added one that is worth 0. Outcomes that do not go on lead to it."""

    following: Any  # [actions, outcomes, states]
    weight: Any  # [actions, outcomes, states]: gamma times the chance
    reward: Array  # [actions, states]
    # If written out, `following` is a list of its distinct rows, `weight` a list of rows or single
    # numbers, and this has the action and the row of `following` for each weight.
    terms: tuple[tuple[int, int], ...] | None = struct.field(pytree_node=False)


def iterate(
    process: Process, allowed: Flags, gamma: float, threshold: float, most: int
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


def induct(process: Process, gamma: float, steps: int) -> tuple[Floats, NDArray[np.int32]]:
    """The optimal values with `steps` to go, and `[steps, states]` actions, first step first."""
    with float64():
        value, policy = jax.device_get(_induct(_tables(process, process.legal, gamma), steps))
        return value[:-1], policy[:, :-1]


def _tables(process: Process, allowed: Flags, gamma: float) -> _Tables:
    states, actions, outcomes = process.going.shape
    following = np.full((actions, outcomes, states + 1), states, np.int32)
    weight = np.zeros(following.shape)
    following[..., :-1].transpose(2, 0, 1)[process.going] = process.matrix.indices
    weight[..., :-1].transpose(2, 0, 1)[process.going] = gamma * process.matrix.data
    reward = np.where(allowed, process.reward, -np.inf)
    reward[~allowed.any(axis=1)] = 0.0  # no allowed action reads such a state's value
    np.copyto(following[..., :-1], states, where=~allowed.T[:, None])
    rewards = jnp.asarray(np.pad(reward.T, ((0, 0), (0, 1))))
    if states < UNROLLED_STATES or actions * outcomes > UNROLLED_OUTCOMES:
        return _Tables(jnp.asarray(following), jnp.asarray(weight), rewards, None)

    # Sweeps wait for memory. On a map, twelve rows of outcomes are four, with constant weights.
    rows: dict[bytes, int] = {}
    terms, weights = [], []
    for action, slot in np.ndindex(actions, outcomes):
        if len(used := weight[action, slot, following[action, slot] < states]):
            terms.append((action, rows.setdefault(following[action, slot].tobytes(), len(rows))))
            weights.append(jnp.asarray(weight[action, slot] if np.ptp(used) else used[0]))
    distinct = [jnp.asarray(np.frombuffer(row, np.int32)) for row in rows]
    return _Tables(distinct, weights, rewards, tuple(terms))


def _backup(tables: _Tables, value: Array) -> tuple[Array, Array]:
    """The next values, and Q as `[actions, states]`."""

    read = functools.partial(indexing.row, value)
    if tables.terms is None:
        q = tables.reward + jnp.sum(tables.weight * read(tables.following), axis=1)
        return jnp.max(q, axis=0), q
    values, rows = list(map(read, tables.following)), list(tables.reward)
    for (action, row), weight in zip(tables.terms, tables.weight, strict=True):
        rows[action] += weight * values[row]
    return functools.reduce(jnp.maximum, rows), jnp.stack(rows)


@jax.jit(compiler_options=GPU_OPTIONS)
def _iterate(tables: _Tables, value: Array, threshold: Array, most: Array) -> Any:
    def sweep(carry: Any) -> Any:
        old, done, _ = carry
        new, _ = _backup(tables, old)
        changed = jnp.abs(new - old) > threshold + 4 * EPSILON * jnp.abs(new)
        # However small a value that has only just arrived, it decides the action there.
        return new, done + 1, jnp.any(changed | ((old == 0) & (new != 0)))

    return jax.lax.while_loop(lambda carry: carry[2] & (carry[1] < most), sweep, (value, 0, True))


@jax.jit(static_argnums=1, compiler_options=GPU_OPTIONS)
def _induct(tables: _Tables, steps: int) -> Any:
    def earlier(value: Array, _: None) -> tuple[Array, Array]:
        value, q = _backup(tables, value)
        return value, jnp.argmax(q, axis=0).astype(jnp.int32)

    return jax.lax.scan(earlier, jnp.zeros(tables.reward.shape[1]), length=steps, reverse=True)
