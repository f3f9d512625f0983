"""Filling in the generated parts of a page of the manual."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

DOCS = Path(__file__).parent.parent / "docs"


def markdown(rows: Iterable[Iterable[str]]) -> str:
    """A table whose first row is its heading. It reads well on a terminal too."""
    cells = [tuple(row) for row in rows]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, tuple("-" * width for width in widths))
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in cells)


def filled(page: Path, parts: Mapping[str, str]) -> str:
    """The page's text, with each part between `<!-- NAME -->` and the next `<!-- end -->`."""
    return re.sub(
        r"<!-- (?!end)(\w+) -->\n.*?<!-- end -->",
        lambda found: f"<!-- {found[1]} -->\n{parts[found[1]]}\n<!-- end -->",
        page.read_text(encoding="utf-8"),
        flags=re.DOTALL,
    )
