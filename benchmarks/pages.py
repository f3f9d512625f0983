"""Fills in the generated parts of the manual's pages."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

DOCS = Path(__file__).parent.parent / "docs"


def markdown(rows: Iterable[Iterable[str]]) -> str:
    """Formats an aligned Markdown table, whose first row is the heading."""
    cells = [tuple(row) for row in rows]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, tuple("-" * width for width in widths))
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in cells)


def filled(page: Path, parts: Mapping[str, str]) -> str:
    """Returns the page with each part placed between `<!-- NAME -->` and `<!-- end -->`."""
    return re.sub(
        r"<!-- (?!end)(\w+) -->\n.*?<!-- end -->",
        lambda found: f"<!-- {found[1]} -->\n\n{parts[found[1]]}\n\n<!-- end -->",
        page.read_text(encoding="utf-8"),
        flags=re.DOTALL,
    )
