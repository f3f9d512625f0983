"""Update targets and action selection, as pure functions for one sample.

Use `jax.vmap` to apply a rule to a batch. Each rule asserts the shapes of its arguments while it is
traced, so that a misplaced axis raises an `AssertionError` instead of broadcasting.
"""

from jaxrl.rules.selection import (
    best_value,
    boltzmann,
    epsilon_greedy,
    exploration_fraction,
    greedy,
    legal_values,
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
    "legal_values",
    "n_step_return",
    "pick",
    "q_target",
    "td_error",
    "td_target",
    "uniform",
    "upper_bounds",
]
