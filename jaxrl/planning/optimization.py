"""Value iteration, policy iteration and backward induction."""

import dataclasses
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jaxrl.planning import backups
from jaxrl.planning.markov_chains import MarkovChain
from jaxrl.planning.reachability import almost_sure_subset, closed_subset, distances, policy_towards
from jaxrl.planning.solution import SolverResult
from jaxrl.planning.sparse_mdp import EPSILON, BoolArray, FloatArray, SparseMDP

# Value iteration that only warm-starts policy iteration stops here, converged or not.
WARM_ITERATIONS = 10_000
WARM_THRESHOLD = 1e-12
TRUSTED_ERROR = 1e-3  # the largest error bound, relative to the values, that counts as converged


def value_iteration(mdp: SparseMDP, gamma: float, tolerance: float, limit: int) -> SolverResult:
    """Applies Bellman optimality backups until the error is below a tolerance.

    At gamma 1 small changes do not bound the error, so policy iteration finishes the solution.

    Args:
        mdp: The MDP.
        gamma: The discount.
        tolerance: The error at which to stop.
        limit: The maximum number of iterations.

    Returns:
        The optimal values and a policy that attains them.
    """
    if gamma == 1:
        return policy_iteration(mdp, gamma, limit, warm=True)
    threshold = tolerance / 2 * (1 - gamma) * min(1.0, np.abs(mdp.reward).max())
    value, done, converged = backups.iterate(mdp, mdp.legal, gamma, threshold, limit - 1)
    q = mdp.backup(value, gamma)
    best = q.max(axis=1)
    bound = _contraction_bound(mdp, value, best, gamma)
    policy = policy_towards(mdp, _ties(q, 4 * EPSILON * np.abs(best)), mdp.ends)
    return SolverResult(best, q, policy, converged or bound <= tolerance, done + 1, bound)


def policy_iteration(mdp: SparseMDP, gamma: float, limit: int, warm: bool = False) -> SolverResult:
    """Alternates exact policy evaluation and greedy policy improvement.

    At gamma 1 every intermediate policy has finite values wherever any policy has. This is because
    the first policy, with probability 1, ends the episode or enters a loop without rewards, and
    only a strict improvement changes an action.

    Args:
        mdp: The MDP.
        gamma: The discount.
        limit: The maximum number of iterations, including those of the warm start.
        warm: Whether to find the first policy by value iteration.

    Returns:
        The optimal values and a policy that attains them.
    """
    legal, absorbing, allowed = mdp.legal, np.zeros_like(mdp.legal), mdp.legal
    if gamma == 1:
        absorbing = closed_subset(mdp, legal & (mdp.reward == 0))  # these earn 0 forever
        allowed = almost_sure_subset(mdp, legal, mdp.ends | absorbing)
    endless = np.asarray(~allowed.any(axis=1))
    policy = policy_towards(mdp, allowed, mdp.ends | absorbing)
    policy[endless] = legal[endless].argmax(axis=1)

    done = 0
    if warm:
        threshold = WARM_THRESHOLD * np.abs(mdp.reward).max()
        warm_limit = min(limit, WARM_ITERATIONS)
        value, done, _ = backups.iterate(mdp, allowed, gamma, threshold, warm_limit)
        q = mdp.backup(np.where(endless, -np.inf, value), gamma)
        policy = _greedy_policy(mdp, q, gamma, absorbing, 1000 * threshold, policy)
        if done == limit:
            return SolverResult(value, q, policy, False, done, np.inf)

    result = _improve(mdp, gamma, policy, absorbing, limit - done)
    if endless.any():
        unknown = np.isnan(result.value) | _possibly_unbounded(mdp, endless, result.policy)
        unknown = np.isfinite(distances(mdp.moves(legal).T, unknown)) & ~np.isposinf(result.value)
        result.value[unknown], result.q[unknown] = np.nan, np.nan
    if not np.all(result.value < np.inf):
        result = result._replace(converged=False, error_bound=np.inf)
    scale = np.abs(result.value[np.isfinite(result.value)]).max(initial=np.abs(mdp.reward).max())
    if result.error_bound > TRUSTED_ERROR * scale:  # gamma is so near 1 that rounding dominates
        result = result._replace(converged=False)
    return result._replace(iterations=done + result.iterations)


def backward_induction(mdp: SparseMDP, gamma: float, horizon: int) -> SolverResult:
    """Solves a finite horizon exactly. The policy has an action for each step and state."""
    value, later = backups.induct(mdp, gamma, horizon - 1)
    q = mdp.backup(value, gamma)
    policy = np.concatenate([q.argmax(axis=1)[None].astype(np.int32), later])
    return SolverResult(q.max(axis=1), q, policy, True, horizon, horizon_bound(mdp, gamma, horizon))


def horizon_bound(mdp: SparseMDP, gamma: float, horizon: int) -> float:
    """Bounds the rounding error that `horizon` backups can accumulate."""
    steps = min(horizon, 1 / (1 - gamma)) if gamma < 1 else horizon
    return steps * mdp.rounding(steps * np.abs(mdp.reward))


def _improve(
    mdp: SparseMDP, gamma: float, policy: NDArray[Any], absorbing: BoolArray, limit: int
) -> SolverResult:
    previous, done = None, 0
    while True:
        chosen = np.arange(mdp.actions) == policy[:, None]
        value, error = MarkovChain.of(mdp, chosen[None]).values(gamma)
        q, done = mdp.backup(value, gamma), done + 1
        ranked = np.where(np.isnan(q), -np.inf, q)
        # At gamma 1, swapping tied actions because of rounding could close a loop.
        margin = mdp.rounding(value) + (2 * error if gamma == 1 else 0)
        better = (ranked.max(axis=1) > ranked[chosen] + margin) & ~np.isnan(value)
        absorb = absorbing.any(axis=1) & (value < -margin)
        stalled = gamma < 1 and previous is not None and np.max(value - previous) <= error
        converged = bool(stalled or not (better | absorb).any())
        if converged or done >= limit:
            break
        policy = np.where(better, ranked.argmax(axis=1), policy)
        policy, previous = np.where(absorb, absorbing.argmax(axis=1), policy), value
    if gamma < 1:
        gain = np.abs(q.max(axis=1) - value).max() + mdp.rounding(value)
        error = max(error, float(gain) / (1 - gamma))
    elif not converged:
        error = np.inf
    return SolverResult(value, q, policy, converged, done, error)


def _possibly_unbounded(mdp: SparseMDP, endless: BoolArray, policy: NDArray[Any]) -> BoolArray:
    """Finds the states of endless loops that cannot be shown to lose reward under every policy.

    A loop loses reward on average if each of its steps does so after shaping with some potential.
    The values at a gamma just below 1 serve as that potential.
    """
    loops = closed_subset(mdp, mdp.legal & endless[:, None] & ~mdp.ends)
    looping = loops.any(axis=1)
    if not (loops & (mdp.reward > 0)).any():
        return np.zeros_like(endless)
    policy = np.where(looping, loops.argmax(axis=1), policy)
    within = dataclasses.replace(mdp, legal=loops | (np.arange(mdp.actions) == policy[:, None]))
    potential = _improve(within, 1 - 1e-6, policy, np.zeros_like(loops), WARM_ITERATIONS).value
    steps = within.backup(potential, 1.0).max(axis=1) - potential
    return np.asarray(looping & (steps > -1e-4 * np.abs(mdp.reward[loops]).max()))


def _greedy_policy(
    mdp: SparseMDP,
    q: FloatArray,
    gamma: float,
    absorbing: BoolArray,
    slack: float,
    fallback: NDArray[Any],
) -> NDArray[Any]:
    """Picks nearly optimal actions that really collect their value, and elsewhere `fallback`."""
    allowed, exits = _ties(q, slack) & np.isfinite(q), mdp.ends
    if gamma == 1:
        exits = exits | closed_subset(mdp, absorbing & allowed & (q <= slack))
        allowed = almost_sure_subset(mdp, allowed, exits)
    return np.where(allowed.any(axis=1), policy_towards(mdp, allowed, exits), fallback)


def _ties(q: FloatArray, slack: Any) -> BoolArray:
    return np.asarray(q >= (q.max(axis=1) - slack)[:, None])


def _contraction_bound(mdp: SparseMDP, old: FloatArray, new: FloatArray, gamma: float) -> float:
    # Twice the rounding: once for the backup, and once for what counts as a tie.
    return float(gamma * np.abs(new - old).max() + 2 * mdp.rounding(old)) / (1 - gamma)
