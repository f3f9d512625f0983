"""A run's results as the document that docs/runs.md describes."""

from typing import Any

import numpy as np

from jaxrl.engine import Meter
from jaxrl.runs import statistics, verdict
from jaxrl.runs.outline import Outline, plain
from jaxrl.runs.results import Results, Stage

FORMAT = 1
DISTANCES = ("optimality_gap", "q_error", "value_error")  # from the exact values


def unknown_costs() -> dict[str, Any]:
    return {"device": "unknown", "devices": 1, "seconds": Meter().seconds, "compilations": 0}


def summarise(outline: Outline, results: Results, costs: dict[str, Any], finished: bool) -> Any:
    """`costs` has the device, the seconds and the compilations."""
    baselines = {
        x: statistics.finite_mean(outline.scores(results, "baseline", x))
        for x in set(outline.groups)
    }
    points: list[Any] = [
        _point(outline, results, "sweep", index) | {"baseline": baselines[group]}
        for index, group in enumerate(outline.groups)
    ]
    steps = sum(point["steps"] * len(point["scores"]) for point in points)
    seconds = costs["seconds"]["train"]
    return plain(
        {"format": FORMAT, "finished": finished, "rank_by": outline.rank_by, "gamma": outline.gamma}
        | costs
        | {
            "steps_per_second": steps / seconds if finished and seconds else None,
            "points": points,
            "best": [_best(outline, results, contest) for contest in outline.contests if finished],
        }
    )


def _point(outline: Outline, results: Results, stage: Stage, index: int) -> dict[str, Any]:
    arrays, scores = results.of(stage, index), outline.scores(results, stage, index)
    finite, solved = scores[~np.isnan(scores)], None
    if (threshold := outline.thresholds[index]) is not None and len(scores):
        count = int(np.sum(finite >= threshold))
        interval = statistics.wilson_interval(count, len(scores))
        solved = {"threshold": threshold, "count": count, "interval": interval}
    return {
        "point": index,
        "values": outline.values[index],
        "steps": outline.plan(index).budget.steps,
        "scores": scores,
        "mean": statistics.finite_mean(scores),
        "interquartile_mean": statistics.interquartile_mean(finite),
        "interval": statistics.t_interval(finite),
        "solved": solved,
        "diverged": len(scores) - len(finite),
    } | {name: arrays.get(f"result/{name}") for name in DISTANCES}


def _best(outline: Outline, results: Results, contest: list[int]) -> dict[str, Any]:
    if leaders := outline.leaders(results, contest):
        stages: tuple[Stage, Stage] = "sweep", "confirm"
        judged = verdict.judge(
            *({x: outline.scores(results, stage, x) for x in leaders} for stage in stages)
        )
        fresh = [_point(outline, results, "confirm", point) for point in judged.ranking]
        claims: dict[str, Any] = {"interval": judged.interval, "clear_winner": judged.clear_winner}
        return fresh[0] | claims | {"confirmed": True, "runners_up": fresh[1:]}
    first = verdict.ranking({x: outline.scores(results, "sweep", x) for x in contest})[0]
    claims = {"interval": None, "clear_winner": False, "confirmed": False, "runners_up": []}
    return _point(outline, results, "sweep", first) | claims
