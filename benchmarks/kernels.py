"""Compiles the benchmarks for an H100 without one, and counts the kernels of each loop."""

import argparse
import json
import os
import sys
from pathlib import Path
from typing import Any

from benchmarks import hlo, peers
from benchmarks.cases import Case, Side, kernel_cases
from benchmarks.measure import run_worker
from benchmarks.pages import markdown

RESULTS, GPU = Path(__file__).with_name("kernels.json"), Path(__file__).with_name("h100.txtpb")
SETTINGS = {
    "JAX_PLATFORMS": "cpu",
    "JAX_DEFAULT_MATMUL_PRECISION": "float32",
    "JAX_ENABLE_COMPILATION_CACHE": "false",
}


def count(case: Case, side: Side) -> dict[str, Any]:
    """Compiles one side of a case, and returns its memory and the counts of each of its loops."""
    print(f"{case.name}: {side.name}", file=sys.stderr)
    python, cores = peers.python_of(side.library, "cuda"), sorted(os.sched_getaffinity(0))
    found = run_worker(python, case, side, {"seed": 0, "gpu": GPU.read_text()}, SETTINGS, cores)
    loops = [loop._asdict() for loop in hlo.Program(found.pop("text")).loops()]
    return {"case": case.name, "library": side.name} | found | {"loops": loops}


def table(programs: list[dict[str, Any]]) -> str:
    """Shows the main loop of each program: of the innermost ones, that which moves most."""
    rows = [("Case", "Library", "Launches", "Copies", "Traffic", "Memory", "Compile")]
    for program in programs:
        loops, steps = program["loops"], program["unrolled"]
        following = [x["depth"] for x in loops[1:]] + [0]
        innermost = (x for x, depth in zip(loops, following, strict=True) if depth <= x["depth"])
        main = max(innermost, key=lambda loop: loop["traffic"])
        rows.append(
            (
                program["case"] * (program["library"] == "jaxrl"),
                program["library"],
                f"{main['launches'] / steps:.3g}",
                f"{main['copies'] / steps:.2g}",
                f"{main['traffic'] / steps / 1e6:,.1f} MB",
                f"{program['bytes'] / 1e9:.2f} GB",
                f"{program['compile_seconds']:.1f} s",
            )
        )
    return markdown(rows)


def main() -> None:
    argparse.ArgumentParser(prog="python -m benchmarks.kernels", description=__doc__).parse_args()
    sides = [(x, side) for x in kernel_cases() for side in x.sides if side.library != "gymnasium"]
    programs = [count(*side) for side in sides]
    RESULTS.write_text("[\n" + ",\n".join(map(json.dumps, programs)) + "\n]\n")
    print(table(programs))


if __name__ == "__main__":
    main()
