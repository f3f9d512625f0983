"""Formats a solution as JSON, or for the terminal as a map of values and arrows or a table."""

import json
import math
from typing import Any, TextIO

import numpy as np
from numpy.typing import NDArray
from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from jaxrl.core import Env
from jaxrl.envs import GridWorld
from jaxrl.envs.finite.maps import FLOOR, START
from jaxrl.planning import Solution, Solver
from jaxrl.runs.spec import to_json

ARROWS = "←↓→↑"
VALUES_SIDE, ARROWS_SIDE = 24, 120  # Maps with a longer side are printed without values or arrows.
TABLE_ROWS, TABLE_ACTIONS = 200, 8
_JSON_ROWS = 2**14  # This many rows are converted to JSON at a time.


def render_solution(env: Env, solution: Solution, solver: Solver) -> Group:
    """Returns the output of `jaxrl solve`: the values, the policy and the error bound."""
    body = _on_map(env, solution) if isinstance(env, GridWorld) else _as_table(env, solution)
    method = "backward induction" if solver.horizon else solver.method.replace("-", " ")
    horizon = f", first of {solver.horizon:,} steps" if solver.horizon else ""
    return Group(
        *body,
        Text(f"start value {solution.start_value:.6g} at gamma {solver.gamma}{horizon}"),
        Text(
            f"{method}: {solution.iterations:,} iteration{'s' * (solution.iterations != 1)}, "
            f"error at most {solution.error_bound * 1.05:.2g}"  # Rounding must not lower the bound.
        ),
    )


def unbounded(solution: Solution) -> bool:
    """Returns whether any state's value is positive infinity or NaN."""
    return not np.all(solution.value < np.inf)


def why_not_converged(solution: Solution) -> str:
    """Returns the error message for a solver that did not converge, with a suggested fix."""
    if not unbounded(solution):
        return "did not converge. Raise --max-iterations, lower --gamma or try the other --method."
    return "did not converge: a cycle may pay unbounded reward. Use --gamma below 1, or --horizon."


def write_json(env: Env, solution: Solution, file: TextIO) -> None:
    """Writes a solution as one JSON document, in chunks so that a large map fits in memory."""
    document = vars(solution) | dict(zip(("states", "actions"), names(env, solution), strict=True))
    for index, (key, value) in enumerate(document.items()):
        file.write(f'{", " if index else "{"}"{key}": ')
        if not isinstance(value, np.ndarray):
            file.write(json.dumps(to_json(value)))
            continue
        for first in range(0, len(value), _JSON_ROWS):
            file.write(", " if first else "[")
            file.write(json.dumps(to_json(value[first : first + _JSON_ROWS]))[1:-1])
        file.write("]")
    file.write("}\n")


def names(env: Env, solution: Solution) -> tuple[list[str], list[str]]:
    """Returns the environment's state names and action names, or their indices if it has none."""
    states, actions = (
        getattr(env, name, None) or list(map(str, range(count)))
        for name, count in zip(("state_names", "action_names"), solution.q.shape, strict=True)
    )
    return states, actions


def first_actions(solution: Solution) -> NDArray[Any]:
    """Returns the `[states]` optimal actions, which are the first step's for a finite horizon."""
    return np.atleast_2d(solution.policy)[0]


def walkable(env: GridWorld) -> NDArray[np.bool_]:
    """Returns a `[rows, columns]` mask of the cells in which the agent chooses an action."""
    return np.isin(env.map.cells, (FLOOR, START))


def _on_map(env: GridWorld, solution: Solution) -> list[RenderableType]:
    shape = env.map.cells.shape
    if max(shape) > ARROWS_SIDE:
        return [
            Text(f"{shape[0]} x {shape[1]} cells are too many to print. Use --picture or --json.")
        ]
    letters, free = np.array(list(map(list, env.map.rows))), walkable(env)
    arrows = np.array(list(ARROWS))[first_actions(solution).reshape(shape)]
    grids = [np.where(free, arrows, letters)]
    if max(shape) <= VALUES_SIDE:
        values = np.reshape(_fixed(solution.value), shape)
        grids.insert(0, np.where(free, values, letters))
    lines = []
    for grid in grids:
        width = max(map(len, grid.flat))
        lines += [" ".join(cell.rjust(width) for cell in row) for row in grid] + [""]
    return list(map(Text, lines))


def _as_table(env: Env, solution: Solution) -> list[RenderableType]:
    states, actions = names(env, solution)
    shown = actions if 1 < len(actions) <= TABLE_ACTIONS else []
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading in ("state", "value", "action", *(f"Q({name})" for name in shown)):
        table.add_column(
            Text(heading), justify="left" if heading in ("state", "action") else "right"
        )
    # A state without legal actions has nothing to show.
    live = np.flatnonzero((solution.value != 0) | ~np.isneginf(solution.q).all(axis=1))
    for state in live[:TABLE_ROWS]:
        values = np.append(solution.value[state], solution.q[state, : len(shown)])
        value_text, *q_texts = _fixed(values, like=solution.value)
        cells = states[state], value_text, actions[first_actions(solution)[state]], *q_texts
        table.add_row(*(Text("" if i > 2 and x == "-inf" else x) for i, x in enumerate(cells)))
    hidden = len(live) - TABLE_ROWS
    return [table, Text(f"and {hidden:,} more states. Use --json.\n" if hidden > 0 else "")]


def _fixed(values: NDArray[Any], like: NDArray[Any] | None = None) -> list[str]:
    """Formats values with the decimals that suit the largest of `like`, so that columns align."""
    like = values if like is None else like
    largest = np.abs(like[np.isfinite(like)]).max(initial=0) or 1
    decimals = int(np.clip(4 - math.floor(math.log10(largest)) - (largest < 1), 0, 12))
    return [f"{value:z.{decimals}f}" for value in values]
