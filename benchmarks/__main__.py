"""Measures jaxrl beside its peers, prints tables and writes JSON. Needs Linux."""

import argparse
import dataclasses
import datetime
import json
import math
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from benchmarks import peers, tables
from benchmarks.cases import cases, quick_cases
from benchmarks.measure import hardware, measure


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "--only",
        nargs="+",
        default=[""],
        metavar="TEXT",
        help="cases with any in their section or name",
    )
    parser.add_argument(
        "--repeats", type=int, metavar="N", help="runs of each side; 3 on a CPU, else 1"
    )
    parser.add_argument("--backend", choices=("cpu", "cuda", "tpu"), default="cpu")
    parser.add_argument(
        "--minutes", type=float, default=math.inf, metavar="N", help="start no case after this time"
    )
    parser.add_argument("--quick", action="store_true", help="tiny runs, to see that it works")
    parser.add_argument("--out", type=Path, default=Path(__file__).parent / "latest.json")
    options = parser.parse_args()
    every = (quick_cases if options.quick else cases)(options.backend)
    known = {f"{case.section}: {case.name}": case for case in every}
    for text in options.only:
        if not any(text in name for name in known):
            names = dict.fromkeys(f"{case.section}: {case.series}" for case in every)
            parser.error(f"--only {text!r} matches none of {'; '.join(names)}")
    chosen = [case for name, case in known.items() if any(x in name for x in options.only)]
    if options.repeats is not None and options.repeats < 1:
        parser.error("--repeats must be 1 or more")
    if not options.minutes > 0:
        parser.error("--minutes must be above 0")
    if not options.out.parent.is_dir() or options.out.is_dir():
        parser.error(f"--out must name a file in a folder that exists, not {options.out}")
    if not _has(options.backend):
        parser.error(f"JAX finds no {options.backend} device. The README says what to install.")

    results = {"date": datetime.date.today().isoformat(), "hardware": hardware(), "cases": []}
    for library in {side.library for case in chosen for side in case.sides} - {"jaxrl"}:
        peers.python_of(library, options.backend)  # so that installing is not on the clock
    started = time.monotonic()
    for case in chosen:
        if time.monotonic() - started > 60 * options.minutes:
            print(f"{case.name}: skipped, since the time is up", file=sys.stderr)
            continue
        repeated = dataclasses.replace(case, repeats=options.repeats or case.repeats)
        results["cases"].append(measure(repeated, options.backend))
        _write(results, options.out)  # each time, so that a failure loses no earlier case
    for name, table in tables.parts(results).items():
        print(f"{name}\n\n{table}\n")


def _has(backend: str) -> bool:
    """Asks another process, since this one would keep the device from the workers."""
    command = sys.executable, "-c", "import jax; jax.devices()"
    environment = os.environ | {"JAX_PLATFORMS": backend}
    return not subprocess.run(command, env=environment, capture_output=True).returncode


def _write(results: dict[str, Any], path: Path) -> None:
    """With a line for each case."""
    path.write_text(json.dumps(results).replace('{"section"', '\n{"section"') + "\n")


if __name__ == "__main__":
    main()
