"""Reachability in an MDP, by graph search. A set of actions is a `[states, actions]` mask.

Without discounting, values alone do not determine a good policy, because an action that waits
forever ties with the one that collects the value.
"""

import logging
from typing import Any

import numpy as np
import scipy  # Its submodules load on first use.
from numpy.typing import NDArray

from jaxrl.planning.sparse_mdp import BoolArray, FloatArray, SparseMDP

logger = logging.getLogger("jaxrl")


def distances(graph: Any, sources: BoolArray) -> FloatArray:
    """Returns the fewest edges from any source to each node, or infinity if there is no path."""
    if not sources.any():
        return np.full(len(sources), np.inf)
    indices = np.flatnonzero(sources)
    return np.asarray(
        scipy.sparse.csgraph.dijkstra(graph, indices=indices, unweighted=True, min_only=True)
    )


def reachable(mdp: SparseMDP, start: FloatArray) -> BoolArray:
    """Returns which states an episode can reach, and warns if none of them has a reward."""
    reached = np.isfinite(distances(mdp.moves(mdp.legal), start.ravel() > 0))
    if not mdp.reward[reached].any():
        logger.warning(
            "No reward can be reached from the start, so every policy is worth 0. "
            "A map needs a goal (G) that can be walked to, or a step_reward."
        )
    return reached


def closed_subset(mdp: SparseMDP, allowed: BoolArray) -> BoolArray:
    """Returns the largest subset of `allowed` that never leads to a state without an action."""
    allowed = allowed.copy()
    lost = np.flatnonzero(~allowed.any(axis=1))
    while len(lost):
        pairs = mdp.predecessors[lost].indices
        pairs = pairs[allowed.flat[pairs]]
        allowed.flat[pairs] = False
        touched = np.unique(pairs // mdp.actions)
        lost = touched[~allowed[touched].any(axis=1)]
    return allowed


def almost_sure_subset(mdp: SparseMDP, allowed: BoolArray, exits: BoolArray) -> BoolArray:
    """Returns the largest subset of `allowed` that can reach one of `exits` with probability 1."""
    while True:
        allowed = closed_subset(mdp, allowed)
        stuck = np.isinf(_distances_to(mdp, allowed, exits))
        if not allowed[stuck].any():
            return allowed
        allowed[stuck] = False


def policy_towards(mdp: SparseMDP, allowed: BoolArray, exits: BoolArray) -> NDArray[np.intp]:
    """Builds a deterministic policy that heads for an exit.

    In each state it considers the allowed actions that may get closer to an exit, and takes the one
    whose next state is closest on average, so that it does not dawdle where moves can slip. If
    there is no such action, it takes the first allowed one.

    Args:
        mdp: The MDP.
        allowed: The actions to choose from, `[states, actions]`.
        exits: The actions to head for, `[states, actions]`.

    Returns:
        An action for each state, `[states]`.
    """
    if allowed.sum(axis=1).max() <= 1:
        return allowed.argmax(axis=1)
    distance = np.minimum(_distances_to(mdp, allowed, exits), mdp.states) + 1
    pairs = np.flatnonzero(allowed)
    rows = mdp.matrix[pairs]
    own_distance = distance[pairs // mdp.actions].repeat(np.diff(rows.indptr))
    rows.data *= distance[rows.indices] < own_distance
    nearer = exits & allowed
    nearer.flat[pairs] |= rows.sum(axis=1) > 0
    average = (mdp.matrix @ distance).reshape(allowed.shape)
    nearest = np.where(nearer, average, np.inf).argmin(axis=1)
    return np.where(nearer.any(axis=1), nearest, allowed.argmax(axis=1))


def _distances_to(mdp: SparseMDP, allowed: BoolArray, exits: BoolArray) -> FloatArray:
    return distances(mdp.moves(allowed).T, np.asarray((allowed & exits).any(axis=1)))
