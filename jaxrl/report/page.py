"""Writes a run's report as a self-contained HTML page, and its plots as separate files."""

import base64
import io
import itertools
import os
import re
import warnings
from collections.abc import Iterator
from importlib import resources
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
import numpy as np
from matplotlib.figure import Figure

from jaxrl.config.import_guard import names_code
from jaxrl.core import InputError
from jaxrl.envs import GridWorld
from jaxrl.report import numbers, plots
from jaxrl.report.pictures import ARROWS_SIDE
from jaxrl.report.ranking import Ranking
from jaxrl.runs.results import select_group
from jaxrl.runs.run import Run
from jaxrl.runs.store import files
from jaxrl.runs.store.directory import Directory
from jaxrl.runs.summary import no_better_than_random

OPEN_ROWS, MAX_ROWS = 20, 2000  # Rows of the ranking beyond OPEN_ROWS are collapsed.
PLOTTED_POINTS, LABELED_CURVES, GRAY_CURVES = 15, 6, 200
MAX_VERDICTS, MAX_EFFECTS, MAX_HEAT_MAPS, MAX_DIVERGED = 20, 12, 3, 50
_STYLE: Any = {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}
_FIRST_CURVES = ("optimality_gap", "return", "reward")


def write_report(directory: str | os.PathLike[str]) -> Path:
    """Writes `report.html` and `plots/` into a run directory.

    The page embeds its plots, so it needs no other file. The run does not have to be finished.

    Args:
        directory: The run directory.

    Returns:
        The path of `report.html`.

    Raises:
        InputError: If `directory` is not a readable run directory.
        RunError: If a file cannot be written.
    """
    folder = Directory(Path(directory))
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # The tables show the names in full.
        page = _Page(folder)
        html = page.render()
    if (folder.path / "plots").is_symlink():  # A link could lead out of the directory.
        files.remove(folder.path / "plots")
    for name, image in page.images.items():
        files.write(folder.path / "plots" / name, image)
    files.write(path := folder.path / "report.html", html)
    return path


class _Page:
    def __init__(self, folder: Directory) -> None:
        self._folder, self._run = folder, folder.read()
        self._ranking, self.images = Ranking(self._run), dict[str, bytes]()
        self._points = self._run.summary["points"]
        self._order = self._ranking.order()
        # With several environments, each one's best point precedes every second-best point.
        groups, places = self._run.spec.groups, dict[int, int]()
        for _, group in itertools.groupby(self._order, groups.__getitem__):
            places |= {point: place for place, point in enumerate(group)}
        self._leading = sorted(self._order, key=places.__getitem__)

    def render(self) -> str:
        run, ranking, summary = self._run, self._ranking, self._run.summary
        headings, rows = ranking.rows([self._points[x] for x in self._order[:MAX_ROWS]])
        fresh = [
            x
            for best in summary["best"][:MAX_VERDICTS]
            if best["confirmed"]
            for x in (best, *best["runners_up"])
        ]
        done = sum(len(point["scores"]) for point in self._points)
        template = resources.files("jaxrl.report").joinpath("page.html").read_text(encoding="utf-8")
        environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
        return environment.from_string(template).render(
            title=self._folder.path.resolve().name,
            summary=summary,
            spec=run.spec,
            score_name=ranking.score_name,
            numbers=numbers,
            shown=ranking,
            done=done,
            remark=no_better_than_random(summary),
            verdicts=ranking.verdicts()[:MAX_VERDICTS],
            fresh=ranking.rows(fresh),
            ranking=(headings, rows[:OPEN_ROWS]),
            rest=(headings, rows[OPEN_ROWS:]),
            left_out=max(0, len(self._points) - MAX_ROWS),
            ranking_plot=self._ranking_plot() if done else None,
            curves=list(self._curves()),
            effects=list(self._effects()),
            heat_maps=list(self._heat_maps()),
            policies=self._policies(),
            diverged=self._diverged(),
            versions=self._folder.document["versions"],
        )

    def _label(self, point: int) -> str:
        """Returns a point's plot label, which counts the diverged seeds that the plot omits."""
        diverged, seeds = self._points[point]["diverged"], len(self._points[point]["scores"])
        return f"{diverged} of {seeds} diverged: " * bool(diverged) + self._ranking.label(point)

    def _image(self, name: str, figure: Figure) -> dict[str, str]:
        figure.savefig(buffer := io.BytesIO(), format="png", dpi=130, bbox_inches="tight")
        file = re.sub(r"[^\w.-]+", "-", name, flags=re.ASCII)[:80]
        file += f"-{len(self.images)}" * (f"{file}.png" in self.images)
        self.images[f"{file}.png"] = buffer.getvalue()
        return {"name": name, "data": base64.b64encode(buffer.getvalue()).decode()}

    def _ranking_plot(self) -> dict[str, str]:
        chosen = set(self._leading[:PLOTTED_POINTS])
        shown = [point for point in self._order if point in chosen]
        labels, points = list(map(self._label, shown)), [self._points[x] for x in shown]
        return self._image("ranking", plots.ranking(labels, points, self._ranking.score_name))

    def _curves(self) -> Iterator[dict[str, str]]:
        spec, curves = self._run.spec, {}
        in_progress = [] if self._run.finished else self._folder.checkpoint_curves()
        stride = -(-len(self._leading) // GRAY_CURVES)
        for point in self._leading[:LABELED_CURVES] + self._leading[LABELED_CURVES::stride]:
            if arrays := self._run.members.of("sweep", point):
                curves[point] = {
                    x: y[~arrays["diverged"]] for x, y in select_group("curve", arrays).items()
                }
            elif cohort := next((x for x in in_progress if point in x.get("point", ())), None):
                rows = cohort["point"] == point
                curves[point] = {x: y[rows] for x, y in cohort.items() if x != "point"}
        names = dict.fromkeys(name for each in curves.values() for name in each)
        scored = f"evaluation_{spec.rank_by}"
        others = [x for x in names if x not in _FIRST_CURVES and not x.startswith("evaluation_")]
        for name in [scored, *_FIRST_CURVES, *others]:
            lines = [
                plots.Curve(self._label(point), spec.plans[point].curve_steps, each[name])
                for point, each in curves.items()
                if name in each and np.isfinite(each[name]).any(axis=0).sum() > (name == scored)
            ]
            flat = lines and all(np.nanmin(x.values) == np.nanmax(x.values) for x in lines)
            if lines and not (flat and name == "reward"):
                figure = plots.curves(
                    name, spec.unit, lines[:LABELED_CURVES], lines[LABELED_CURVES:]
                )
                yield self._image(f"curve {name}", figure)

    def _with(self, *keys: str) -> tuple[list[list[Any]], list[float]]:
        """Returns the values of these keys and the mean scores of the points that have them all.

        The mean is NaN for a point with a diverged member, because the mean of its remaining
        members would overestimate it.
        """
        points = [x for x in self._points if x["scores"] and x["values"].keys() >= {*keys}]
        means = [np.nan if x["diverged"] else x["mean"] for x in points]
        return [[x["values"][key] for x in points] for key in keys], means

    def _varied(self) -> list[str]:
        counts = {
            key: len(set(map(numbers.setting, self._with(key)[0][0]))) for key in self._ranking.keys
        }
        return [key for key, count in counts.items() if count > 1]

    def _effects(self) -> Iterator[dict[str, str]]:
        for key in self._varied()[:MAX_EFFECTS]:
            (values,), means = self._with(key)
            yield self._image(
                f"effect {key}",
                plots.effect(
                    key, values, means, self._ranking.score_name, self._run.spec.direction
                ),
            )

    def _heat_maps(self) -> Iterator[dict[str, str]]:
        pairs = (
            x for x in itertools.combinations(self._varied(), 2) if len(self._with(*x)[1]) >= 4
        )
        for keys in itertools.islice(pairs, MAX_HEAT_MAPS):
            figure = plots.heat_map(list(keys), *self._with(*keys), self._ranking.score_name)
            yield self._image(f"heat map {keys[0]} {keys[1]}", figure)

    def _policies(self) -> dict[str, Any] | None:
        """Plots the policy of the leading point's median member beside the optimal policy."""
        run: Run = self._run
        best = run.summary["best"]
        point = best[0]["point"] if best else self._order[0]
        scores = run.spec.scores(run.members, "sweep", point)
        if self._points[point]["optimality_gap"] is None or np.isnan(scores).all():
            return None
        if names_code(self._folder.document["request"]):
            return None
        try:
            env = run.experiment.points[point].env
        except InputError:  # For example, the map file may be missing.
            return None
        if not isinstance(env, GridWorld) or max(env.map.cells.shape) > ARROWS_SIDE:
            return None
        row = np.argsort(scores)[np.count_nonzero(~np.isnan(scores)) // 2]
        seed = int(run.members.of("sweep", point)["seed"][row])
        figure = plots.policies(env, run.policy(point, seed), run.spec.gamma)
        return self._image("policies", figure) | {"label": self._ranking.label(point), "seed": seed}

    def _diverged(self) -> tuple[list[str], list[list[str]], int]:
        points = [point["point"] for point in self._points if point["diverged"]]
        rows = []
        for point in points[:MAX_DIVERGED]:
            arrays = self._run.members.of("sweep", point)
            seeds = arrays["seed"][arrays["diverged"]].tolist()
            listed = ", ".join(map(str, seeds[:20])) + ", ..." * (len(seeds) > 20)
            rows.append([str(point), self._ranking.label(point), str(len(seeds)), listed])
        return ["point", "setting", "diverged", "seeds"], rows, len(points)
