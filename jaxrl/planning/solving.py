"""The two questions that users ask of a model: what is best, and what is this policy worth."""

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from jaxrl.core import Env, FieldError, Fields, FiniteModel, InputError, Policy, field
from jaxrl.core.model import numbers, policy_table
from jaxrl.planning import optimization, reachability
from jaxrl.planning.evaluation import Answers
from jaxrl.planning.markov_chains import MarkovChain
from jaxrl.planning.models import model_of
from jaxrl.planning.solution import Solution, Values
from jaxrl.planning.sparse_mdp import SparseMDP

MAX_POLICY_ENTRIES = 2**27


class Solver(Fields):
    """How a model is solved. The environment's time limit plays no part."""

    gamma: float = field(0.99, ge=0, le=1, help="Discount for each step.")
    horizon: int | None = field(None, ge=1, le=10**6, help="Steps that count. By default all.")
    method: Literal["value-iteration", "policy-iteration"] = field(
        "value-iteration", help="With a horizon, both are backward induction."
    )
    tolerance: float = field(1e-9, gt=0, help="Error at which value iteration may stop.")
    max_iterations: int = field(100_000, ge=1, help="Sweeps and improvements before giving up.")


def solve(problem: Env | FiniteModel, **settings: Any) -> Solution:
    """The optimal values and a policy that attains them. Check `converged`.

    Args:
      **settings: `gamma` (0.99), `horizon`, `method`, `tolerance` and `max_iterations`.
    """
    solver, model = Solver(**settings), _model(problem)
    if (solver.horizon or 1) * model.states > MAX_POLICY_ENTRIES:
        most = MAX_POLICY_ENTRIES // model.states
        raise FieldError("horizon", f"makes the policy too large to keep. Lower it to {most}.")
    process, gamma = SparseMDP.of(model), solver.gamma
    model = model._replace(
        next_state=None, probability=None, reward=None, terminal=None
    )  # free them
    if solver.horizon:
        values = optimization.backward_induction(process, gamma, solver.horizon)
    elif solver.method == "value-iteration":
        values = optimization.value_iteration(
            process, gamma, solver.tolerance, solver.max_iterations
        )
    else:
        values = optimization.policy_iteration(process, gamma, solver.max_iterations)
    if not values.value[model.start > 0].any():
        reachability.reachable(process, model.start)  # for its warning
    return Solution.of(values, model)


def evaluate_policy(
    problem: Env | FiniteModel,
    policy: Policy | ArrayLike,
    *,
    gamma: float = 0.99,
    horizon: int | None = None,
) -> Solution:
    """The exact values of a policy. Those that never settle at gamma 1 are infinite.

    Args:
      policy: a trained one, `[states]` actions or `[states, actions]` probabilities. With a horizon
        it may also be `[horizon, states]` integer actions, as `solve` gives them.
    """
    solver, model = Solver(gamma=gamma, horizon=horizon), _model(problem)
    gamma, horizon, process = solver.gamma, solver.horizon, SparseMDP.of(model)
    if isinstance(policy, Policy):
        policy = np.nan_to_num(Answers.of(policy, model).probabilities)
    given = numbers("A policy", policy)
    timed = given.shape == (horizon, model.states) and given.dtype.kind in "iu"

    def table(step: int) -> Any:
        return policy_table(given[step] if timed else given, model.mask)

    chances = table(-1)
    if horizon:
        value = np.zeros(model.states)
        for step in reversed(range(horizon)):
            q, chances = process.backup(value, gamma), table(step) if timed else chances
            value = np.sum(np.where(chances > 0, q, 0.0) * chances, axis=1)
        error = optimization.horizon_bound(process, gamma, horizon)
    else:
        value, error = MarkovChain.of(process, chances[None]).values(gamma)
        q = process.backup(value, gamma)
    converged = bool(np.isfinite(value).all())
    return Solution.of(Values(value, q, given, converged, horizon or 1, error), model)


def _model(problem: Env | FiniteModel) -> FiniteModel:
    if isinstance(problem, Env):
        return model_of(problem)
    if not isinstance(problem, FiniteModel):
        raise InputError(f"{problem!r} is not an environment, such as FrozenLake(), or a model.")
    return problem
