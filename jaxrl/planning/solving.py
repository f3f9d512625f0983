"""The entry points for solving a finite model and for evaluating a policy on it exactly."""

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from jaxrl.core import Env, FieldError, Fields, FiniteModel, InputError, Policy, field
from jaxrl.core.model import numbers, policy_probabilities
from jaxrl.planning import optimization, reachability
from jaxrl.planning.evaluation import PolicyOutputs
from jaxrl.planning.markov_chains import MarkovChain
from jaxrl.planning.models import model_of
from jaxrl.planning.solution import Solution, SolverResult
from jaxrl.planning.sparse_mdp import SparseMDP

MAX_POLICY_ENTRIES = 2**27


class Solver(Fields):
    """The settings of the exact solvers. They ignore the environment's time limit."""

    gamma: float = field(0.99, ge=0, le=1, help="Discount factor.")
    horizon: int | None = field(None, ge=1, le=10**6, help="Finite horizon. By default infinite.")
    method: Literal["value-iteration", "policy-iteration"] = field(
        "value-iteration", help="Algorithm. With a horizon, both use backward induction."
    )
    tolerance: float = field(1e-9, gt=0, help="Error at which value iteration may stop.")
    max_iterations: int = field(100_000, ge=1, help="Maximum number of iterations.")


def solve(problem: Env | FiniteModel, **settings: Any) -> Solution:
    """Computes the optimal values of a finite problem, and a policy that attains them.

    The environment's time limit is ignored; pass a `horizon` to impose one.

    Args:
        problem: An environment that has a model, or a model.
        **settings: Any of `gamma` (0.99), `horizon` (infinite), `method` (`"value-iteration"` or
            `"policy-iteration"`), `tolerance` (1e-9) and `max_iterations` (100,000).

    Returns:
        The solution. Check its `converged`, because a failure to converge raises no error.

    Raises:
        InputError: If the problem has no valid model, or a setting is invalid.

    Examples:
        >>> import jaxrl
        >>> solution = jaxrl.solve(jaxrl.envs.FrozenLake(), gamma=0.99)
        >>> solution.converged, round(solution.start_value, 3)
        (True, 0.542)
    """
    solver, model = Solver(**settings), _model(problem)
    if (solver.horizon or 1) * model.states > MAX_POLICY_ENTRIES:
        longest = MAX_POLICY_ENTRIES // model.states
        raise FieldError("horizon", f"makes the policy too large to keep. Lower it to {longest}.")
    mdp, gamma = SparseMDP.of(model), solver.gamma
    # This frees the largest arrays, which the solvers no longer need.
    model = model._replace(next_state=None, probability=None, reward=None, terminal=None)
    if solver.horizon:
        result = optimization.backward_induction(mdp, gamma, solver.horizon)
    elif solver.method == "value-iteration":
        result = optimization.value_iteration(mdp, gamma, solver.tolerance, solver.max_iterations)
    else:
        result = optimization.policy_iteration(mdp, gamma, solver.max_iterations)
    if not result.value[model.start > 0].any():
        reachability.reachable(mdp, model.start)  # for its warning
    return Solution.of(result, model)


def evaluate_policy(
    problem: Env | FiniteModel,
    policy: Policy | ArrayLike,
    *,
    gamma: float = 0.99,
    horizon: int | None = None,
) -> Solution:
    """Computes the exact values of a policy on a finite problem.

    At gamma 1, a state from which rewards accumulate forever has a value that is not finite.

    Args:
        problem: An environment that has a model, or a model.
        policy: A trained policy that has `probabilities`, `[states]` actions, or
            `[states, actions]` probabilities. With a horizon it may also be `[horizon, states]`
            integer actions, as `solve` returns them.
        gamma: The discount factor.
        horizon: The number of steps that count; by default all. The environment's time limit is
            ignored.

    Returns:
        The policy's values. `converged` says whether they are all finite.

    Raises:
        InputError: If the problem has no valid model, or the policy does not fit it.

    Examples:
        >>> import jaxrl
        >>> import numpy as np
        >>> uniform = np.full((16, 4), 0.25)
        >>> round(jaxrl.evaluate_policy(jaxrl.envs.FrozenLake(), uniform).start_value, 4)
        0.0124
    """
    solver, model = Solver(gamma=gamma, horizon=horizon), _model(problem)
    gamma, horizon, mdp = solver.gamma, solver.horizon, SparseMDP.of(model)
    if isinstance(policy, Policy):
        policy = np.nan_to_num(PolicyOutputs.of(policy, model).probabilities)
    given = numbers("A policy", policy)
    per_step = given.shape == (horizon, model.states) and given.dtype.kind in "iu"

    def table(step: int) -> Any:
        return policy_probabilities(given[step] if per_step else given, model.mask)

    probabilities = table(-1)
    if horizon:
        value = np.zeros(model.states)
        for step in reversed(range(horizon)):
            q, probabilities = mdp.backup(value, gamma), table(step) if per_step else probabilities
            value = np.sum(np.where(probabilities > 0, q, 0.0) * probabilities, axis=1)
        error = optimization.horizon_bound(mdp, gamma, horizon)
    else:
        value, error = MarkovChain.of(mdp, probabilities[None]).values(gamma)
        q = mdp.backup(value, gamma)
    converged = bool(np.isfinite(value).all())
    return Solution.of(SolverResult(value, q, given, converged, horizon or 1, error), model)


def _model(problem: Env | FiniteModel) -> FiniteModel:
    if isinstance(problem, Env):
        return model_of(problem)
    if not isinstance(problem, FiniteModel):
        raise InputError(f"{problem!r} is not an environment, such as FrozenLake(), or a model.")
    return problem
