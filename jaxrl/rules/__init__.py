"""Update targets and action selection, as pure functions for one sample. Callers add `vmap`."""

from jaxrl.rules.selection import (
    best_value,
    boltzmann,
    epsilon_greedy,
    exploration_fraction,
    greedy,
    uniform,
    upper_bounds,
)
from jaxrl.rules.targets import (
    double_q_target,
    expected_target,
    expected_value,
    lambda_returns,
    n_step_return,
    pick,
    q_target,
    td_error,
    td_target,
)

__all__ = [
    "best_value",
    "boltzmann",
    "double_q_target",
    "epsilon_greedy",
    "expected_target",
    "expected_value",
    "exploration_fraction",
    "greedy",
    "lambda_returns",
    "n_step_return",
    "pick",
    "q_target",
    "td_error",
    "td_target",
    "uniform",
    "upper_bounds",
]
