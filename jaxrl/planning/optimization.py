"""Value iteration, policy iteration and backward induction."""

import dataclasses
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jaxrl.planning import backups, reachability
from jaxrl.planning.markov_chains import MarkovChain
from jaxrl.planning.solution import Values
from jaxrl.planning.sparse_mdp import EPSILON, Flags, Floats, SparseMDP

# Sweeps that only prepare policy iteration stop here, settled or not.
WARM_SWEEPS = 10_000
WARM_THRESHOLD = 1e-12
TRUSTED_ERROR = 1e-3  # relative to the values


def value_iteration(process: SparseMDP, gamma: float, tolerance: float, most: int) -> Values:
    """Sweeps until the error is below `tolerance`.

    At gamma 1 small changes prove nothing, so policy iteration finishes what the sweeps began.
    """
    if gamma == 1:
        return policy_iteration(process, gamma, most, warm=True)
    threshold = tolerance / 2 * (1 - gamma) * min(1.0, np.abs(process.reward).max())
    value, done, settled = backups.iterate(process, process.legal, gamma, threshold, most - 1)
    q = process.backup(value, gamma)
    best = q.max(axis=1)
    bound = _contraction_bound(process, value, best, gamma)
    policy = reachability.towards(process, _ties(q, 4 * EPSILON * np.abs(best)), process.ends)
    return Values(best, q, policy, settled or bound <= tolerance, done + 1, bound)


def policy_iteration(process: SparseMDP, gamma: float, most: int, warm: bool = False) -> Values:
    """Evaluates and improves in turn. With `warm`, sweeps find the first policy.

    At gamma 1 every policy on the way has finite values, wherever any has: the first one surely
    ends or comes to rest, and only a strict improvement changes an action.
    """
    legal, resting, allowed = process.legal, np.zeros_like(process.legal), process.legal
    if gamma == 1:
        resting = reachability.closed(process, legal & (process.reward == 0))  # earn 0 from here on
        allowed = reachability.sure(process, legal, process.ends | resting)
    doomed = np.asarray(~allowed.any(axis=1))
    policy = reachability.towards(process, allowed, process.ends | resting)
    policy[doomed] = legal[doomed].argmax(axis=1)

    done = 0
    if warm:
        threshold = WARM_THRESHOLD * np.abs(process.reward).max()
        value, done, _ = backups.iterate(process, allowed, gamma, threshold, min(most, WARM_SWEEPS))
        q = process.backup(np.where(doomed, -np.inf, value), gamma)
        policy = _attaining(process, q, gamma, resting, 1000 * threshold, policy)
        if done == most:
            return Values(value, q, policy, False, done, np.inf)

    values = _improve(process, gamma, policy, resting, most - done)
    if doomed.any():
        unknown = np.isnan(values.value) | _may_gain(process, doomed, values.policy)
        unknown = np.isfinite(
            reachability.distances(process.moves(legal).T, unknown)
        ) & ~np.isposinf(values.value)
        values.value[unknown], values.q[unknown] = np.nan, np.nan
    if not np.all(values.value < np.inf):
        values = values._replace(converged=False, error_bound=np.inf)
    scale = np.abs(values.value[np.isfinite(values.value)]).max(
        initial=np.abs(process.reward).max()
    )
    if values.error_bound > TRUSTED_ERROR * scale:  # gamma is so near 1 that rounding rules
        values = values._replace(converged=False)
    return values._replace(iterations=done + values.iterations)


def backward_induction(process: SparseMDP, gamma: float, horizon: int) -> Values:
    value, later = backups.induct(process, gamma, horizon - 1)
    q = process.backup(value, gamma)
    policy = np.concatenate([q.argmax(axis=1)[None].astype(np.int32), later])
    return Values(q.max(axis=1), q, policy, True, horizon, horizon_bound(process, gamma, horizon))


def horizon_bound(process: SparseMDP, gamma: float, horizon: int) -> float:
    """The rounding that `horizon` backups can gather."""
    steps = min(horizon, 1 / (1 - gamma)) if gamma < 1 else horizon
    return steps * process.rounding(steps * np.abs(process.reward))


def _improve(
    process: SparseMDP, gamma: float, policy: NDArray[Any], resting: Flags, most: int
) -> Values:
    previous, done = None, 0
    while True:
        chosen = np.arange(process.actions) == policy[:, None]
        value, error = MarkovChain.of(process, chosen[None]).values(gamma)
        q, done = process.backup(value, gamma), done + 1
        ranked = np.where(np.isnan(q), -np.inf, q)
        # At gamma 1, swapping tied actions because of rounding could close a loop.
        margin = process.rounding(value) + (2 * error if gamma == 1 else 0)
        better = (ranked.max(axis=1) > ranked[chosen] + margin) & ~np.isnan(value)
        rest = resting.any(axis=1) & (value < -margin)
        stalled = gamma < 1 and previous is not None and np.max(value - previous) <= error
        converged = bool(stalled or not (better | rest).any())
        if converged or done >= most:
            break
        policy = np.where(better, ranked.argmax(axis=1), policy)
        policy, previous = np.where(rest, resting.argmax(axis=1), policy), value
    if gamma < 1:
        gain = np.abs(q.max(axis=1) - value).max() + process.rounding(value)
        error = max(error, float(gain) / (1 - gamma))
    return Values(value, q, policy, converged, done, error if converged or gamma < 1 else np.inf)


def _may_gain(process: SparseMDP, doomed: Flags, policy: NDArray[Any]) -> Flags:
    """The states of endless loops that cannot be shown to lose on average, whatever is done.

    A loop loses if each of its steps does so against some potential. Values at a gamma just below
    1 are such a potential.
    """
    loops = reachability.closed(process, process.legal & doomed[:, None] & ~process.ends)
    looping = loops.any(axis=1)
    if not (loops & (process.reward > 0)).any():
        return np.zeros_like(doomed)
    policy = np.where(looping, loops.argmax(axis=1), policy)
    within = dataclasses.replace(
        process, legal=loops | (np.arange(process.actions) == policy[:, None])
    )
    potential = _improve(within, 1 - 1e-6, policy, np.zeros_like(loops), WARM_SWEEPS).value
    steps = within.backup(potential, 1.0).max(axis=1) - potential
    return np.asarray(looping & (steps > -1e-4 * np.abs(process.reward[loops]).max()))


def _attaining(
    process: SparseMDP,
    q: Floats,
    gamma: float,
    resting: Flags,
    slack: float,
    fallback: NDArray[Any],
) -> NDArray[Any]:
    """Among the nearly best actions, ones that collect their value; elsewhere `fallback`."""
    allowed, exits = _ties(q, slack) & np.isfinite(q), process.ends
    if gamma == 1:
        exits = exits | reachability.closed(process, resting & allowed & (q <= slack))
        allowed = reachability.sure(process, allowed, exits)
    return np.where(allowed.any(axis=1), reachability.towards(process, allowed, exits), fallback)


def _ties(q: Floats, slack: Any) -> Flags:
    return np.asarray(q >= (q.max(axis=1) - slack)[:, None])


def _contraction_bound(process: SparseMDP, old: Floats, new: Floats, gamma: float) -> float:
    # Twice the rounding: once for the backup, and once for what counts as a tie.
    return float(gamma * np.abs(new - old).max() + 2 * process.rounding(old)) / (1 - gamma)
