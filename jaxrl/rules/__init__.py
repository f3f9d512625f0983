"""Update targets and action selection, as pure functions for one sample. Callers add `vmap`."""

from jaxrl.rules.selection import epsilon_greedy, greedy, sample, uniform
from jaxrl.rules.targets import double_q_target, n_step_return, pick, q_target, td_target

__all__ = [
    "double_q_target",
    "epsilon_greedy",
    "greedy",
    "n_step_return",
    "pick",
    "q_target",
    "sample",
    "td_target",
    "uniform",
]
