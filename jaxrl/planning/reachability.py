"""What can be reached for sure, as questions about graphs. Sets of actions are `[states, actions]`.

Without discounting, values alone do not give a policy: an action that waits for ever ties with the
one that collects the value.
"""

import logging
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csgraph

from jaxrl.planning.sparse_mdp import Flags, Floats, SparseMDP

logger = logging.getLogger("jaxrl")


def distances(graph: Any, sources: Flags) -> Floats:
    """The fewest edges from any of the sources to each node; infinite where there is no way."""
    if not sources.any():
        return np.full(len(sources), np.inf)
    indices = np.flatnonzero(sources)
    return np.asarray(csgraph.dijkstra(graph, indices=indices, unweighted=True, min_only=True))


def reachable(process: SparseMDP, start: Floats) -> Flags:
    """The states that an episode can come to. It warns if nothing is ever paid in them."""
    reached = np.isfinite(distances(process.moves(process.legal), start.ravel() > 0))
    if not process.reward[reached].any():
        logger.warning(
            "No reward can be reached from the start, so every policy is worth 0. "
            "A map needs a goal (G) that can be walked to, or a step_reward."
        )
    return reached


def closed(process: SparseMDP, allowed: Flags) -> Flags:
    """The largest part of `allowed` that never leads to a state where it has no action."""
    allowed = allowed.copy()
    lost = np.flatnonzero(~allowed.any(axis=1))
    while len(lost):
        pairs = process.predecessors[lost].indices
        pairs = pairs[allowed.flat[pairs]]
        allowed.flat[pairs] = False
        touched = np.unique(pairs // process.actions)
        lost = touched[~allowed[touched].any(axis=1)]
    return allowed


def sure(process: SparseMDP, allowed: Flags, exits: Flags) -> Flags:
    """The largest part of `allowed` within which an exit can be reached with probability 1."""
    while True:
        allowed = closed(process, allowed)
        stuck = np.isinf(_distances_to(process, allowed, exits))
        if not allowed[stuck].any():
            return allowed
        allowed[stuck] = False


def towards(process: SparseMDP, allowed: Flags, exits: Flags) -> NDArray[np.intp]:
    """For each state an allowed action that may get nearer to an exit, or else the first one.

    Of those it takes the one that is nearest on average, so as not to dawdle where moves slip.
    """
    if allowed.sum(axis=1).max() <= 1:
        return allowed.argmax(axis=1)
    distance = np.minimum(_distances_to(process, allowed, exits), process.states) + 1
    pairs = np.flatnonzero(allowed)
    rows = process.matrix[pairs]
    rows.data *= distance[rows.indices] < distance[pairs // process.actions].repeat(
        np.diff(rows.indptr)
    )
    nearer = exits & allowed
    nearer.flat[pairs] |= rows.sum(axis=1) > 0
    average = (process.matrix @ distance).reshape(allowed.shape)
    nearest = np.where(nearer, average, np.inf).argmin(axis=1)
    return np.where(nearer.any(axis=1), nearest, allowed.argmax(axis=1))


def _distances_to(process: SparseMDP, allowed: Flags, exits: Flags) -> Floats:
    return distances(process.moves(allowed).T, np.asarray((allowed & exits).any(axis=1)))
