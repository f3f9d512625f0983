"""Draws solutions. Matplotlib is slow to import, so it is imported only when it is needed."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxrl.core import Env
from jaxrl.envs import GridWorld
from jaxrl.envs.finite.maps import CLIFF, FLOOR, GOAL, HOLE, WALL
from jaxrl.planning import Solution
from jaxrl.report.solution import first_actions, names, walkable
from jaxrl.runs.store.files import check_output

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FORMATS = (".png", ".svg", ".pdf")
ARROWS_SIDE, LETTERS_SIDE, NAMED_STATES = 80, 30, 60
_COLORS = {
    WALL: (0.2, 0.2, 0.2, 1),
    GOAL: (0.3, 0.7, 0.3, 1),
    HOLE: (0.85, 0.3, 0.25, 1),
    CLIFF: (0.6, 0.4, 0.25, 1),
}


def save_solution(env: Env, solution: Solution, path: str | os.PathLike[str]) -> None:
    """Saves a picture of the values and the optimal actions, as a map or a bar per state.

    Args:
        env: The environment that was solved. A gridworld is drawn as a map.
        solution: The solution to draw.
        path: The file to write, which must end in .png, .svg or .pdf.

    Raises:
        InputError: If the path has another suffix or is not writable.
    """
    from matplotlib.figure import Figure

    check_output(Path(path), FORMATS)
    figure = Figure(figsize=(8, 6), layout="constrained")
    axes = figure.subplots()
    if isinstance(env, GridWorld):
        draw_map(axes, env, solution.value, np.eye(4, dtype=bool)[first_actions(solution)])
    else:
        _draw_bars(axes, env, solution)
    state = "" if solution.converged else " (not converged)"
    axes.set_title(f"start value {solution.start_value:.6g}{state}")
    figure.savefig(path, dpi=150, bbox_inches="tight")


def draw_map(
    axes: "Axes", env: GridWorld, value: Any, probabilities: Any, limits: Any = (None, None)
) -> None:
    """Draws a gridworld's values as colors, and an arrow for each action that may be taken.

    Args:
        axes: The axes to draw on.
        env: The gridworld.
        value: The state values, of shape `[states]`.
        probabilities: The action probabilities, of shape `[states, 4]`.
        limits: The lower and upper ends of the color scale. None takes an end from the values.
    """
    cells, free = env.map.cells, walkable(env)
    values = np.ma.masked_invalid(np.where(free, value.reshape(cells.shape), np.nan))
    image = axes.imshow(
        values, cmap="Blues", alpha=0.8, interpolation="nearest", vmin=limits[0], vmax=limits[1]
    )
    axes.figure.colorbar(image, cax=axes.inset_axes((1.03, 0, 0.03, 1)), label="value")
    palette = np.zeros((256, 4), np.float32)
    palette[list(_COLORS)] = list(_COLORS.values())
    axes.imshow(palette[cells], interpolation="nearest")
    axes.set(xticks=[], yticks=[])
    if max(cells.shape) <= ARROWS_SIDE:
        rows, columns, actions = (
            (probabilities.reshape(*cells.shape, 4) > 0) & free[..., None]
        ).nonzero()
        moves = np.array([(-1, 0), (0, 1), (1, 0), (0, -1)])[actions]
        axes.quiver(
            columns, rows, *moves.T, pivot="middle", angles="xy", units="xy", scale=2.2, width=0.05
        )
    if max(cells.shape) <= LETTERS_SIDE:
        for row, column in np.argwhere(~np.isin(cells, (FLOOR, WALL))):
            axes.text(column - 0.44, row - 0.42, chr(cells[row, column]), va="top", size="small")


def _draw_bars(axes: "Axes", env: Env, solution: Solution) -> None:
    values = np.where(np.isfinite(solution.value), solution.value, np.nan)
    if len(values) > NAMED_STATES:
        axes.plot(values)
        axes.set(xlabel="state", ylabel="value")
        return
    states, actions = names(env, solution)
    labels = [
        f"{state}: {actions[action]}" if np.isfinite(q).any() else state
        for state, action, q in zip(states, first_actions(solution), solution.q, strict=True)
    ]
    axes.barh(range(len(values)), values)
    axes.set_yticks(range(len(values)), labels, parse_math=False)
    axes.set(xlabel="value", ylabel="state: best action")
    axes.invert_yaxis()
