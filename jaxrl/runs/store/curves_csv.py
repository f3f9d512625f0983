"""The curves as tidy CSV: a row for each member and point of its curves."""

import csv
import io
import json
from typing import IO, Any

import numpy as np

from jaxrl.runs.results import stage_of
from jaxrl.runs.run import Run

ROWS_AT_ONCE = 2**14


def write_curves(run: Run, file: IO[bytes]) -> None:
    """Writes the curves of the sweep and of the confirmation to a binary file."""
    spec = run.spec
    keys = list(dict.fromkeys(key for values in spec.values for key in values))
    trained = [x for name, x in run.members.populations.items() if stage_of(name) != "baseline"]
    names = list(dict.fromkeys(x for arrays in trained for x in arrays if x.startswith("curve/")))
    swept = [f"total_{key}" if key == spec.unit else key for key in keys]
    curves = [name.removeprefix("curve/") for name in names]
    file.write(f"{_cells(['point', *swept, 'stage', 'seed', spec.unit, *curves])}\n".encode())
    for stage in ("sweep", "confirm"):
        for point, values in enumerate(spec.values):
            if arrays := run.members.of(stage, point):
                cells = [point, *(values.get(key, "") for key in keys), stage]
                start = f"{_cells(cells)},".encode()
                _write_point(file, start, arrays, names, spec.plans[point].curve_steps)


def _write_point(file: IO[bytes], start: bytes, arrays: Any, names: list[str], steps: Any) -> None:
    row = b"%d,%d" + b"".join(b",%.9g" if name in arrays else b"," for name in names) + b"\n"
    members = max(1, ROWS_AT_ONCE // len(steps))
    for first in range(0, len(arrays["seed"]), members):
        rows = slice(first, first + members)
        curves = [arrays[name][rows] for name in names if name in arrays]
        table = np.stack(np.broadcast_arrays(arrays["seed"][rows, None], steps[None], *curves), -1)
        text = row * (table.size // table.shape[-1]) % tuple(table.ravel().tolist())
        file.write(start + text[:-1].replace(b"nan", b"").replace(b"\n", b"\n" + start) + b"\n")


def _cells(values: list[Any]) -> str:
    """A spreadsheet would run text that begins like a formula, so that gets an apostrophe."""

    def cell(value: Any) -> str:
        if not isinstance(value, str):
            return json.dumps(value)
        formula = value.lstrip().startswith(tuple("=+-@")) or value.startswith(tuple("\t\r"))
        return f"'{value}" if formula else value

    csv.writer(text := io.StringIO()).writerow(map(cell, values))
    return text.getvalue().removesuffix("\r\n")
