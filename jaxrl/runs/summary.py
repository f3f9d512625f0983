"""A run's results as the document that docs/runs.md describes."""

from typing import Any

import numpy as np

from jaxrl.engine import Meter
from jaxrl.runs import statistics, verdict
from jaxrl.runs.outline import Outline, plain
from jaxrl.runs.results import Results, Stage
from jaxrl.runs.store.migrations import FORMAT

DISTANCES = ("optimality_gap", "q_error", "value_error")  # from the exact values


def unknown_costs() -> dict[str, Any]:
    return {"device": "unknown", "devices": 1, "seconds": Meter().seconds, "compilations": 0}


def costs_in(document: dict[str, Any]) -> dict[str, Any] | None:
    """Those that a stored document holds, unless it is damaged."""
    like = unknown_costs()
    if not all(isinstance(document.get(key), type(x)) for key, x in like.items()):
        return None
    timed = all(isinstance(document["seconds"].get(x), int | float) for x in like["seconds"])
    return {key: document[key] for key in like} if timed else None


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
    for point in points:
        point["beats_random"] = _beats_random(outline, results, point)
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


def _beats_random(outline: Outline, results: Results, point: dict[str, Any]) -> bool | None:
    """None where there is nothing to compare, or the agent does not try to beat it."""
    if None in (point["mean"], point["baseline"]) or not outline.direction:
        return None
    learned = any(name.startswith("policy/") for name in results.of("sweep", point["point"]))
    if not learned or point["value_error"] is not None:
        return None
    lead = outline.direction * (point["mean"] - point["baseline"])
    if lead > verdict.NEGLIGIBLE * abs(point["baseline"]):
        return True
    # There is nothing to beat where the random agent is optimal itself.
    random = results.of("baseline", outline.groups[point["point"]])
    return None if np.all(random.get("result/optimality_gap", 1) == 0) else False


def _best(outline: Outline, results: Results, contest: list[int]) -> dict[str, Any]:
    if leaders := outline.leaders(results, contest):
        stages: tuple[Stage, Stage] = "sweep", "confirm"
        judged = verdict.judge(
            *({x: outline.merits(results, stage, x) for x in leaders} for stage in stages)
        )
        fresh = [_point(outline, results, "confirm", point) for point in judged.ranking]
        interval = judged.interval and sorted(outline.direction * x for x in judged.interval)
        claims: dict[str, Any] = {"interval": interval, "clear_winner": judged.clear_winner}
        return fresh[0] | claims | {"confirmed": True, "runners_up": fresh[1:]}
    first = verdict.ranking({x: outline.merits(results, "sweep", x) for x in contest})[0]
    claims = {"interval": None, "clear_winner": False, "confirmed": False, "runners_up": []}
    return _point(outline, results, "sweep", first) | claims


def no_better_than_random(summary: dict[str, Any]) -> str | None:
    """A sentence about the points that did not beat the random agent, if there are any."""
    points = summary["points"]
    if not (failed := [str(x["point"]) for x in points if x["beats_random"] is False]):
        return None
    listed = ", ".join(failed[:10]) + ", ..." * (len(failed) > 10)
    who = (
        f"{len(failed):,} of {len(points):,} points ({listed})" if len(points) > 1 else "The agent"
    )
    return f"{who} ended no better than the random agent."
