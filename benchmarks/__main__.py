"""Measures steps per second beside the peers, prints a table and writes JSON. Needs Linux."""

import argparse
import datetime
import json
from pathlib import Path

from benchmarks.cases import cases
from benchmarks.measure import hardware, measure
from benchmarks.table import table


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--only", default="", metavar="TEXT", help="cases with this in their name")
    parser.add_argument("--repeats", type=int, default=3, metavar="N", help="runs of each side")
    parser.add_argument("--quick", action="store_true", help="one tiny run, to see that it works")
    parser.add_argument("--out", type=Path, default=Path(__file__).parent / "latest.json")
    options = parser.parse_args()
    chosen = [case for case in cases(options.quick) if options.only in case.name]
    if not chosen:
        parser.error(f"--only matches none of {[case.name for case in cases(options.quick)]}")
    if options.repeats < 1:
        parser.error("--repeats must be 1 or more")
    if not options.out.parent.is_dir() or options.out.is_dir():
        parser.error(f"--out must name a file in a folder that exists, not {options.out}")

    repeats = 1 if options.quick else options.repeats
    results = {
        "date": datetime.date.today().isoformat(),
        "hardware": hardware(),
        "cases": [
            {
                "name": case.name,
                "unit": case.unit,
                "arguments": case.arguments,
                "sides": measure(case, repeats),
            }
            for case in chosen
        ],
    }
    options.out.write_text(json.dumps(results, indent=1) + "\n")
    print(table(results))


if __name__ == "__main__":
    main()
