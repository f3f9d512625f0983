"""Draws the plots of a report. Each has a bounded number of elements, however large the sweep."""

import textwrap
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter
from numpy.typing import NDArray

from jaxrl.envs import GridWorld
from jaxrl.planning import evaluate_policy, solve
from jaxrl.report import numbers
from jaxrl.report.pictures import draw_map
from jaxrl.report.solution import walkable
from jaxrl.runs import statistics

LEVELS = 12  # A field with more values than this is treated as continuous.
BLUE, GRAY, RED = "#2563a8", "#8a8f98", "#c0392b"


class Curve(NamedTuple):
    """A curve holds one point's measurements over the course of training.

    Attributes:
        label: The point's label in the legend.
        steps: The step count at each measurement, of shape `[curve_points]`.
        values: The measurements, of shape `[seeds, curve_points]`.
    """

    label: str
    steps: NDArray[Any]
    values: NDArray[Any]


def ranking(labels: list[str], points: list[dict[str, Any]], score_name: str) -> Figure:
    """Plots each point's seed scores, mean and confidence interval beside the random baseline."""
    figure = Figure(figsize=(9, 1.1 + 0.36 * len(points)), layout="constrained")
    axes = figure.subplots()
    for row, point in enumerate(points):
        scores = [score for score in point["scores"][:200] if score is not None]
        axes.plot(scores, [row] * len(scores), "|", color=GRAY, alpha=0.6)
        if point["mean"] is not None and not point["diverged"]:
            axes.plot(point["interval"] or [point["mean"]] * 2, [row, row], color=BLUE, linewidth=2)
            axes.plot(point["mean"], row, "o", color=BLUE)
    baselines = [(x["baseline"], row) for row, x in enumerate(points) if x["baseline"] is not None]
    if baselines:
        axes.plot(*zip(*baselines, strict=True), "x", color="black", label="random agent")
        figure.legend(loc="outside lower right", frameon=False)
    axes.set_yticks(range(len(points)), list(map(_fitted, labels)), size="small")
    axes.set(xlabel=score_name, ylim=(len(points) - 0.5, -0.5))
    return figure


def curves(name: str, unit: str, leading: list[Curve], others: list[Curve]) -> Figure:
    """Plots learning curves as means over seeds.

    Args:
        name: The name of the metric.
        unit: The label of the horizontal axis.
        leading: The curves to draw with a confidence band and a label.
        others: The curves to draw in gray.

    Returns:
        The figure.
    """
    figure = Figure(figsize=(6.5, 3.2 + 0.2 * len(leading)), layout="constrained")
    axes, lines = figure.subplots(), []
    for curve in others:
        mean, _ = statistics.band(curve.values)
        known = np.isfinite(mean)
        axes.plot(curve.steps[known], mean[known], color=GRAY, linewidth=0.5, alpha=0.25)
    for curve in leading:
        mean, margin = statistics.band(curve.values)
        # A gap in a training curve means missing data, whereas an evaluation curve is only
        # measured less often.
        shown = np.isfinite(mean) | (name in ("return", "episode_length"))
        steps, mean, margin = curve.steps[shown], mean[shown], margin[shown]
        lines += axes.plot(steps, mean, marker=".", markersize=3)
        axes.fill_between(
            steps,
            mean - margin,
            mean + margin,
            color=lines[-1].get_color(),
            alpha=0.15,
            linewidth=0,
        )
    axes.set(xlabel=unit, ylabel=name.replace("_", " "))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    if len(leading) + len(others) > 1:
        labels = [" " + textwrap.shorten(x.label, 90, placeholder="...") for x in leading]
        figure.legend(lines, labels, loc="outside lower left", frameon=False, fontsize="small")
    return figure


def effect(
    key: str, values: list[Any], means: list[float], score_name: str, direction: int = 1
) -> Figure:
    """Plots each point's mean score against one swept field, and the mean for each field value.

    Args:
        key: The dotted key of the field.
        values: The field's value at each point.
        means: The mean score of each point. NaN stands for a point with a diverged member, which is
            marked on the axis and counts as the worst score.
        score_name: The label of the score axis.
        direction: Positive if higher scores are better, and negative if lower scores are.

    Returns:
        The figure.
    """
    figure = Figure(figsize=(4.5, 3.4), layout="constrained")
    axes = figure.subplots()
    places, label_axis = _placed(values)
    axes.plot(places, means, ".", color=BLUE, alpha=0.8 if len(means) < 50 else 0.3)
    if len(levels := np.unique(places)) <= LEVELS * 3 and len(levels) < len(places):
        worst = (np.fmax if direction < 0 else np.fmin).reduce(means)
        counted = np.where(np.isnan(means), worst, means)
        axes.plot(levels, [counted[places == x].mean() for x in levels], "_-", color="black")
    if (diverged := np.isnan(means)).any():
        on_axis: Any = {"transform": axes.get_xaxis_transform(), "clip_on": False}
        axes.plot(places[diverged], np.zeros(diverged.sum()), "x", color=RED, **on_axis)
    label_axis(axes, "x")
    axes.set(xlabel=key, ylabel=score_name)
    return figure


def heat_map(
    keys: list[str], values: list[list[Any]], means: list[float], score_name: str
) -> Figure:
    """Plots the mean score against two fields, as cells for a grid or dots for a random search.

    Args:
        keys: The dotted keys of the two fields.
        values: The value of each field at each point, of shape `[2, points]`.
        means: The mean score of each point, or NaN if it has a diverged member.
        score_name: The label of the color bar.

    Returns:
        The figure.
    """
    figure = Figure(figsize=(7, 5), layout="constrained")
    axes = figure.subplots()
    levels = [len(set(map(numbers.setting, column))) for column in values]
    gridded = max(levels) <= LEVELS * 3 and levels[0] * levels[1] <= 2 * len(means)
    (across, label_x), (up, label_y) = (_placed(column, evenly=gridded) for column in values)
    if gridded:
        totals, counts = np.zeros((2, up.max() + 1, across.max() + 1))
        np.add.at(totals, (up, across), means)
        np.add.at(counts, (up, across), 1)
        cells = np.ma.masked_invalid(totals / np.where(counts == 0, np.nan, counts))
        image: Any = axes.imshow(cells, origin="lower", aspect="auto")
        for row, column in (
            np.argwhere(~np.ma.getmaskarray(cells)).tolist() if max(cells.shape) <= 8 else ()
        ):
            color = "black" if image.norm(cells[row, column]) > 0.6 else "white"
            axes.text(
                column,
                row,
                numbers.score(cells[row, column]),
                ha="center",
                va="center",
                color=color,
            )
    else:
        image = axes.scatter(across, up, c=means, s=24)
    diverged = np.isnan(means)
    axes.plot(across[diverged], up[diverged], "x", color=RED)
    figure.colorbar(image, label=score_name)
    label_x(axes, "x")
    label_y(axes, "y")
    axes.set(xlabel=keys[0], ylabel=keys[1])
    return figure


def policies(env: GridWorld, policy: Any, gamma: float) -> Figure:
    """Plots a learned policy beside the optimal policy, each with its exact values."""
    learned, best = evaluate_policy(env, policy, gamma=gamma), solve(env, gamma=gamma)
    rows, columns = env.map.cells.shape
    figure = Figure(figsize=(10, np.clip(4.4 * rows / columns, 1, 8) + 0.6), layout="constrained")
    values = np.stack([learned.value, best.value])[:, walkable(env).ravel()]
    finite = values[np.isfinite(values)]
    limits = (finite.min(), finite.max()) if len(finite) else (None, None)
    for axes, name, solution in zip(
        figure.subplots(1, 2), ("learned", "optimal"), (learned, best), strict=True
    ):
        probabilities = learned.policy if solution is learned else np.eye(4)[best.policy]
        draw_map(axes, env, solution.value, probabilities, limits)
        axes.set_title(f"{name}: start value {solution.start_value:.4g}")
    return figure


def _placed(values: list[Any], evenly: bool = False) -> tuple[NDArray[Any], Callable[..., None]]:
    """Returns the positions of values along an axis, and a function that labels the axis."""
    numeric = all(isinstance(x, int | float) and not isinstance(x, bool) for x in values)
    if numeric and not evenly and len(set(values)) > LEVELS:
        low, high = min(values), max(values)
        # The scale is logarithmic if that spreads the values more evenly.
        spread = low > 0 and high > 10 * low and np.median(values) < low + (high - low) / 4

        def scale(axes: Any, axis: str) -> None:
            axes.set(**{f"{axis}scale": "log" if spread else "linear"})
            getattr(axes, f"{axis}axis").set_major_formatter("{x:g}")
            getattr(axes, f"{axis}axis").set_minor_formatter("")

        return np.array(values), scale
    texts = [x if isinstance(x, str) else numbers.setting(x) for x in values]
    levels = list(dict.fromkeys(sorted(texts, key=float) if numeric else texts))
    position, stride = {text: index for index, text in enumerate(levels)}, -(-len(levels) // LEVELS)

    def label(axes: Any, axis: str) -> None:
        shown = [text if len(text) <= 24 else f"{text[:21]}..." for text in levels[::stride]]
        slant = {"rotation": 35, "ha": "right"} if axis == "x" and sum(map(len, shown)) > 30 else {}
        getattr(axes, f"set_{axis}ticks")(range(0, len(levels), stride), shown, **slant)

    return np.array([position[text] for text in texts]), label


def _fitted(label: str) -> str:
    return "\n".join(textwrap.wrap(label, 60, max_lines=2, placeholder="..."))
