"""Trains the presets on seeds that no preset was tuned on, and rewrites docs/results.md."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from importlib.metadata import version
from pathlib import Path
from typing import Any

from scipy import stats

from benchmarks.measure import hardware
from benchmarks.pages import DOCS, filled, markdown
from jaxrl.config import registry
from jaxrl.report import numbers

RESULTS, PAGE = Path(__file__).with_suffix(".json"), DOCS / "results.md"
SEED, SEEDS = 2027, 32
OTHER_SEEDS = {
    "backgammon-td": 4,
    "bandit-epsilon-greedy": 2000,
    "bernoulli-bandit-thompson": 500,
    "breakout-dqn": 8,
    "cartpole-dqn": 128,
    "frozenlake-q-learning": 1024,
    "tic-tac-toe-afterstate": 64,
}
LONG = {"backgammon-td-full"}  # `benchmarks.backgammon` records these instead
ABLATION = "mountain-car-dqn-ablation"
# The mean return of DQN in Stable-Baselines3's zoo, with its steps, and in CleanRL's benchmark.
PUBLISHED = {
    "cartpole-dqn": ("500 (50,000 steps)", "488.69"),
    "mountain-car-dqn": ("-100.85 (120,000 steps)", "-194.95"),
    "acrobot-dqn": ("-76.64 (100,000 steps)", "-91.54"),
}


def run(preset: str) -> dict[str, Any]:
    """Runs the command as a user would type it, with a cold compilation cache."""
    seeds = OTHER_SEEDS.get(preset, SEEDS)
    arguments = ["train", preset, "--seeds", str(seeds), "--set", f"seed={SEED}"]
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        printed = subprocess.check_output(
            [sys.executable, "-m", "jaxrl.cli", *arguments, "--json", "--out", f"{folder}/run"],
            env=os.environ | {"JAX_COMPILATION_CACHE_DIR": f"{folder}/cache"},
        )
        seconds = time.perf_counter() - started
    summary, machine = json.loads(printed), hardware()
    return {
        "command": " ".join(["jaxrl", *arguments]),
        "machine": f"{machine['cores']} cores of an {machine['processor']}, JAX {version('jax')}",
        "seconds": round(seconds),
        "rank_by": summary["rank_by"],
        "points": list(map(_kept, summary["points"])),
    }


def recorded() -> dict[str, Any]:
    return dict(json.loads(RESULTS.read_text()))


def record(document: dict[str, Any]) -> None:
    RESULTS.write_text(json.dumps(document, indent=1, sort_keys=True) + "\n")
    PAGE.write_text(page(document), encoding="utf-8")


def page(document: dict[str, Any]) -> str:
    results = document["presets"]
    single = {name: x for name, x in sorted(results.items()) if name != ABLATION}
    presets = [
        ("Preset", "Seeds", "Steps", "Score", *_HEADINGS, "Gap", "Random", "Time"),
        *(_row(name, result) for name, result in single.items()),
    ]
    published = [
        ("Preset", "jaxrl", "Stable-Baselines3 zoo", "CleanRL"),
        *((f"`{x}`", _with_steps(single[x]["points"][0]), *y) for x, y in PUBLISHED.items()),
    ]
    ablation = [
        ("Point", *_HEADINGS),
        *((x["values"]["name"], *_figures(x)) for x in results[ABLATION]["points"]),
    ]
    matches = [
        (
            "Preset",
            "Training games",
            "Games per second per core",
            "Wins against pubeval",
            "Wins against GNU Backgammon",
        ),
        *(_match(name, x) for name, x in sorted(document["matches"].items())),
    ]
    units = [
        ("Units", *(f"{x} {y}" for x in ("DQN", "PQN") for y in ("solved", "mean", "interval"))),
        *((x["name"], *_solved(x["dqn"]), *_solved(x["pqn"])) for x in document.get("units", [])),
    ]
    parts = {
        "matches": markdown(matches),
        "problems": _problems(document.get("problems", {})),
        "units": markdown(units),
        "machine": "; ".join(sorted({result["machine"] for result in results.values()})) + ".",
        "presets": markdown(presets),
        "published": markdown(published),
        "ablation": f"`{results[ABLATION]['command']}` took {results[ABLATION]['seconds']} s.\n\n"
        + markdown(ablation),
    }
    return filled(PAGE, parts)


_HEADINGS = ("Mean", "95% interval", "Median", "Solved")


def _kept(point: dict[str, Any]) -> dict[str, Any]:
    gaps = point["optimality_gap"]
    scores = [score for score in point["scores"] if score is not None]
    kept = ("values", "steps", "mean", "interval", "solved", "diverged", "baseline")
    return {name: point[name] for name in kept} | {
        "seeds": len(point["scores"]),
        "median": statistics.median(scores) if scores else None,
        "gap": statistics.fmean(gaps) if gaps and None not in gaps else None,
    }


def _figures(point: dict[str, Any]) -> tuple[str, ...]:
    solved = point["solved"]
    notes = [f"{solved['count']} at {solved['threshold']:g}"] if solved else []
    notes += [f"{point['diverged']} diverged"] if point["diverged"] else []
    mean, median = numbers.score(point["mean"]), numbers.score(point["median"])
    return mean, numbers.interval(point["interval"]), median, ", ".join(notes)


def _row(name: str, result: dict[str, Any]) -> tuple[str, ...]:
    (point,) = result["points"]
    return (
        f"`{name}`",
        f"{point['seeds']:,}",
        f"{point['steps']:,}",
        result["rank_by"].replace("_", " "),
        *_figures(point),
        "" if point["gap"] is None else f"{point['gap']:.2g}",
        "" if point["baseline"] is None else numbers.score(point["baseline"]),
        f"{result['seconds']} s",
    )


def _match(name: str, result: dict[str, Any]) -> tuple[str, ...]:
    rates = ("{:.1%} ({:.1%} to {:.1%})".format(*result[x]) for x in ("pubeval", "gnubg"))
    return f"`{name}`", f"{result['trained']:,}", f"{result['games_per_second']:.0f}", *rates


def _solved(result: dict[str, Any]) -> tuple[str, ...]:
    mean, interval = numbers.score(result["mean"]), numbers.interval(result["interval"])
    return str(result["solved"]), mean, interval


def _problems(rows: dict[str, Any]) -> str:
    """Each agent's mean normalized score on each problem, and interquartile means over all runs."""
    names = {"dqn": "DQN", "pqn": "PQN", "stable-baselines3": "Stable-Baselines3 DQN"}
    rows = {name: x for name, x in rows.items() if x.keys() >= names.keys()}

    def scores(row: dict[str, Any], agent: str) -> list[float]:
        return [(x - row["random"]) / (row["reference"] - row["random"]) for x in row[agent]]

    def overall(title: str, chosen: list[dict[str, Any]]) -> tuple[str, ...]:
        pooled = ([x for row in chosen for x in scores(row, agent)] for agent in names)
        return f"**{title}**", "", "", *(f"**{stats.trim_mean(x, 0.25):.2f}**" for x in pooled)

    table = [("Problem", "Random", "Reference", *names.values())]
    for held_out, title in enumerate(("IQM, used for tuning", "IQM, held out")):
        group = {name: x for name, x in sorted(rows.items()) if x["held_out"] == held_out}
        for name, row in group.items():
            each = [scores(row, agent) for agent in names]
            figures = (f"{statistics.fmean(x):.2f} ({min(x):.2f})" for x in each)
            ends = map(numbers.score, (row["random"], row["reference"]))
            table.append((f"`{name}`", *ends, *figures))
        table.append(overall(title, list(group.values())))
    return markdown([*table, overall("IQM, all", list(rows.values()))])


def _with_steps(point: dict[str, Any]) -> str:
    return f"{numbers.score(point['mean'])} ({point['steps']:,} steps)"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.presets", description=__doc__)
    parser.add_argument("presets", nargs="*", help="train only these, and keep the other rows")
    known = registry.presets()
    chosen = parser.parse_args().presets or [x for x in known if x not in LONG]
    if unknown := set(chosen) - set(known):
        parser.error(f"there is no preset {min(unknown)}")
    for preset in chosen:
        result, document = run(preset), recorded()
        kept = {name: x for name, x in document["presets"].items() if name in known}
        record(document | {"presets": kept | {preset: result}})


if __name__ == "__main__":
    main()
