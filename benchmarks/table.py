"""The results as a Markdown table."""

from typing import Any

from benchmarks.pages import markdown
from jaxrl.report import numbers

HEADINGS = ("case", "side", "median", "range", "jaxrl's lead", "compile")


def _ratio(side: str, relative: float) -> str:
    if side.startswith("jaxrl"):
        return f"({relative:.2f} x one core)"
    return f"{1 / relative:.3g} x"


def table(results: dict[str, Any]) -> str:
    rows = [HEADINGS]
    for case in results["cases"]:
        ours = case["sides"][0]["steps_per_second"]["median"]
        for index, side in enumerate(case["sides"]):
            speed, compiling = side["steps_per_second"], side["compile_seconds"]["median"]
            low, high = (pick(speed["samples"]) / speed["median"] - 1 for pick in (min, max))
            rows.append(
                (
                    "" if index else case["name"],
                    side["side"],
                    numbers.rate(speed["median"], case["unit"]),
                    f"{low:+z.0%} to {high:+z.0%}",
                    _ratio(side["side"], speed["median"] / ours) if index else "",
                    f"{compiling:.1f} s" if compiling else "",
                )
            )
    return markdown(rows)
