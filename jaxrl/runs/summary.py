"""A run's results as the document that docs/runs.md describes."""

from typing import Any

import numpy as np

from jaxrl.engine import PHASES
from jaxrl.runs import comparison, statistics
from jaxrl.runs.results import Results, Stage
from jaxrl.runs.spec import RunSpec, to_json
from jaxrl.runs.store.migrations import FORMAT

DISTANCES = ("optimality_gap", "q_error", "value_error")  # These are measured from exact values.


def initial_costs(device: str = "unknown") -> dict[str, Any]:
    """Returns the costs of a run that has not begun."""
    seconds = dict.fromkeys(PHASES, 0.0)
    return {"device": device, "devices": 1, "seconds": seconds, "compilations": 0}


def costs_in(document: dict[str, Any]) -> dict[str, Any] | None:
    """Returns the costs that a stored document holds, or None if it is damaged."""
    like = initial_costs()
    if not all(isinstance(document.get(key), type(x)) for key, x in like.items()):
        return None
    timed = all(isinstance(document["seconds"].get(x), int | float) for x in like["seconds"])
    return {key: document[key] for key in like} if timed else None


def summarize(spec: RunSpec, results: Results, costs: dict[str, Any], finished: bool) -> Any:
    """Returns the content of summary.json. `costs` has the keys of `initial_costs`."""
    baselines = {
        x: statistics.finite_mean(spec.scores(results, "baseline", x)) for x in set(spec.groups)
    }
    points: list[Any] = [
        _point(spec, results, "sweep", index) | {"baseline": baselines[group]}
        for index, group in enumerate(spec.groups)
    ]
    for point in points:
        point["beats_random"] = _beats_random(spec, results, point)
    steps = sum(point["steps"] * len(point["scores"]) for point in points)
    seconds = costs["seconds"]["train"]
    return to_json(
        {"format": FORMAT, "finished": finished, "rank_by": spec.rank_by, "gamma": spec.gamma}
        | costs
        | {
            "steps_per_second": steps / seconds if finished and seconds else None,
            "points": points,
            "best": [_best(spec, results, rivals) for rivals in spec.rivals if finished],
        }
    )


def _point(spec: RunSpec, results: Results, stage: Stage, index: int) -> dict[str, Any]:
    arrays, scores = results.of(stage, index), spec.scores(results, stage, index)
    finite, solved = scores[~np.isnan(scores)], None
    if (threshold := spec.thresholds[index]) is not None and len(scores):
        count = int(np.sum(finite >= threshold))
        interval = statistics.wilson_interval(count, len(scores))
        solved = {"threshold": threshold, "count": count, "interval": interval}
    return {
        "point": index,
        "values": spec.values[index],
        "steps": spec.plans[index].steps,
        "scores": scores,
        "mean": statistics.finite_mean(scores),
        "interquartile_mean": statistics.interquartile_mean(finite),
        "interval": statistics.t_interval(finite),
        "solved": solved,
        "diverged": len(scores) - len(finite),
    } | {name: arrays.get(f"result/{name}") for name in DISTANCES}


def _beats_random(spec: RunSpec, results: Results, point: dict[str, Any]) -> bool | None:
    """Returns None where there is no baseline, or the agent does not try to beat it."""
    if None in (point["mean"], point["baseline"]) or not spec.direction:
        return None
    learned = any(name.startswith("policy/") for name in results.of("sweep", point["point"]))
    if not learned or point["value_error"] is not None:
        return None
    lead = spec.direction * (point["mean"] - point["baseline"])
    if lead > comparison.NEGLIGIBLE * abs(point["baseline"]):
        return True
    # There is nothing to beat where the random agent is optimal itself.
    random = results.of("baseline", spec.groups[point["point"]])
    return None if np.all(random.get("result/optimality_gap", 1) == 0) else False


def _best(spec: RunSpec, results: Results, rivals: list[int]) -> dict[str, Any]:
    if leaders := spec.leaders(results, rivals):
        stages: tuple[Stage, Stage] = "sweep", "confirm"
        compared = comparison.compare(
            *({x: spec.signed_scores(results, stage, x) for x in leaders} for stage in stages)
        )
        fresh = [_point(spec, results, "confirm", point) for point in compared.ranking]
        interval = compared.interval and sorted(spec.direction * x for x in compared.interval)
        claims: dict[str, Any] = {"interval": interval, "clear_winner": compared.clear_winner}
        return fresh[0] | claims | {"confirmed": True, "runners_up": fresh[1:]}
    first = comparison.rank({x: spec.signed_scores(results, "sweep", x) for x in rivals})[0]
    claims = {"interval": None, "clear_winner": False, "confirmed": False, "runners_up": []}
    return _point(spec, results, "sweep", first) | claims


def no_better_than_random(summary: dict[str, Any]) -> str | None:
    """Returns a sentence about the points that did not beat the random agent, if there are any."""
    points = summary["points"]
    if not (failed := [str(x["point"]) for x in points if x["beats_random"] is False]):
        return None
    listed = ", ".join(failed[:10]) + ", ..." * (len(failed) > 10)
    who = (
        f"{len(failed):,} of {len(points):,} points ({listed})" if len(points) > 1 else "The agent"
    )
    return f"{who} ended no better than the random agent."
