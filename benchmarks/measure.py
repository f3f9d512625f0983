"""Running the sides of a case in turn, each time in a new process."""

import json
import os
import platform
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import psutil

from benchmarks import peers
from benchmarks.cases import Case, Side

WORKERS = Path(__file__).parent / "workers"
TIMEOUT_SECONDS = 1800
FIRST_SEED = 2027  # no preset was tuned on it, or on those after it


def measure(case: Case, backend: str) -> dict[str, Any]:
    """The case, with the runs of each side that this machine has the cores for."""
    most_cores = len(os.sched_getaffinity(0)) if backend == "cpu" else 1
    runs: dict[Side, list[Any]] = {side: [] for side in case.sides if side.cores <= most_cores}
    with tempfile.TemporaryDirectory() as folder:
        cache = Path(folder, "cache")
        for repeat in range(case.repeats):
            for side in runs:  # alternating, so that a slow spell of the machine hits every side
                print(f"{case.name}: {side.name} ({repeat + 1}/{case.repeats})", file=sys.stderr)
                if not side.cached:
                    shutil.rmtree(cache, ignore_errors=True)
                runs[side].append(_run(case, side, FIRST_SEED + repeat, backend, cache))
    sides = {side.name: _columns(each) for side, each in runs.items()}
    return vars(case) | {"name": case.name, "sides": sides}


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


def _run(case: Case, side: Side, seed: int, backend: str, cache: Path) -> dict[str, Any]:
    python = (
        Path(sys.executable) if side.library == "jaxrl" else peers.python_of(side.library, backend)
    )
    cores = sorted(os.sched_getaffinity(0))[: side.cores if backend == "cpu" else None]
    settings = {
        "JAX_PLATFORMS": "cpu",
        "JAX_COMPILATION_CACHE_DIR": str(cache),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
        "CUDA_VISIBLE_DEVICES": "",
    }
    if backend != "cpu":  # one card, and the same precision, for every side
        settings |= {
            "JAX_PLATFORMS": f"{backend},cpu",
            "CUDA_VISIBLE_DEVICES": os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0],
        }
        if "matmul_precision" not in case.arguments:
            settings["JAX_DEFAULT_MATMUL_PRECISION"] = "float32"
    return run_worker(python, case, side, {"seed": seed}, settings, cores)


def run_worker(
    python: Path,
    case: Case,
    side: Side,
    order: dict[str, Any],
    settings: dict[str, str],
    cores: list[int],
) -> dict[str, Any]:
    """Runs a side's worker with these environment variables, and returns what it reports."""
    order = order | {"task": case.task, "arguments": case.arguments, "started": time.time()}
    finished = subprocess.run(
        [python, WORKERS / f"run_{side.library.replace('-', '_')}.py", json.dumps(order)],
        env=os.environ | settings,
        preexec_fn=lambda: os.sched_setaffinity(0, cores),
        capture_output=True,
        text=True,
        timeout=TIMEOUT_SECONDS,
    )
    if finished.returncode:
        sys.exit(f"{side.name} failed at {case.name}:\n{finished.stderr}")
    return json.loads(finished.stdout.splitlines()[-1])


def _columns(runs: list[dict[str, Any]]) -> dict[str, Any]:
    """A list with an entry for each run, of all that can differ between them."""
    return {x: y if x == "setup" else [run[x] for run in runs] for x, y in runs[0].items()}
