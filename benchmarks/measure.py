"""Running the sides of a case in turn, each time in a new process on pinned cores."""

import json
import os
import platform
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any

import psutil

from benchmarks import peers
from benchmarks.cases import Case, Side

WORKERS = Path(__file__).parent / "workers"
TIMEOUT_SECONDS = 900


def measure(case: Case, repeats: int) -> list[dict[str, Any]]:
    """A row for each side that this machine has the cores for."""
    sides = [side for side in case.sides if side.cores <= len(os.sched_getaffinity(0))]
    samples: dict[Side, list[dict[str, Any]]] = {side: [] for side in sides}
    for repeat in range(repeats):
        for side in sides:  # alternating, so that a slow spell of the machine hits every side
            print(f"{case.name}: {side.name} ({repeat + 1}/{repeats})", file=sys.stderr)
            samples[side].append(_run(case, side))
    return [
        {
            "side": side.name,
            "steps_per_second": _spread([run["steps"] / run["seconds"] for run in runs]),
            "compile_seconds": _spread([run["compile_seconds"] for run in runs]),
            "check": runs[0]["check"],
            "versions": runs[0]["versions"],
        }
        for side, runs in samples.items()
    ]


def hardware() -> dict[str, Any]:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    facts = {key.strip(): value.strip() for key, _, value in (x.partition(":") for x in lines)}
    return {
        "processor": facts.get("model name", platform.machine()),
        "avx512": "avx512f" in facts.get("flags", ""),
        "cores": len(os.sched_getaffinity(0)),
        "memory_gb": round(psutil.virtual_memory().total / 1e9),
        "system": f"{platform.system()} {platform.machine()}",
    }


def _run(case: Case, side: Side) -> dict[str, Any]:
    cores = sorted(os.sched_getaffinity(0))[: side.cores]
    worker = WORKERS / f"run_{side.library}.py"
    finished = subprocess.run(
        [peers.python_of(side.library), worker, case.task, json.dumps(case.arguments)],
        env=os.environ | {"JAX_PLATFORMS": "cpu", "JAX_ENABLE_COMPILATION_CACHE": "false"},
        preexec_fn=lambda: os.sched_setaffinity(0, cores),
        capture_output=True,
        text=True,
        timeout=TIMEOUT_SECONDS,
    )
    if finished.returncode:
        sys.exit(f"{side.name} failed at {case.name}:\n{finished.stderr}")
    return json.loads(finished.stdout.splitlines()[-1])


def _spread(samples: list[float]) -> dict[str, Any]:
    return {"median": statistics.median(samples), "samples": samples}
