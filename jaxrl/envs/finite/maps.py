"""Gridworld maps as text, with a line for each row and a letter for each cell."""

import dataclasses
import functools
import os
import re
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jaxrl.core import InputError
from jaxrl.core.model import check_size
from jaxrl.envs.finite.files import read_text

START, GOAL, HOLE, CLIFF, WALL, FLOOR = b"SGHC#."
LEGEND = "S start, G goal, H hole, C cliff, # wall, F or . floor"

MAX_NAME_LENGTH = 60

_SEPARATORS = re.compile(r'[\s,;"]')
_CELL = re.compile(r"[SGHC#F.]", re.IGNORECASE)
_UNKNOWN = re.compile(r"[^SGHC#F.]", re.IGNORECASE | re.ASCII)


@dataclasses.dataclass(frozen=True)
class Map:
    """A validated map. Two maps with the same cells are equal, whatever their origin.

    Attributes:
        rows: The letters of each row, in upper case, with a dot for floor.
        name: What the map is called in summaries.
    """

    rows: tuple[str, ...] = dataclasses.field(repr=False)
    name: str = dataclasses.field(compare=False)

    @classmethod
    def read(cls, value: Any, folder: Path = Path()) -> "Map":
        """Reads and validates a map.

        Args:
            value: A file's path, a list of rows, or text whose rows end with a newline or `/`.
            folder: The folder that a path is relative to.

        Returns:
            The map.

        Raises:
            InputError: If the map cannot be read, is ambiguous, has no start or is too large.
        """
        if isinstance(value, Map):
            return value
        if isinstance(value, list | tuple) and all(isinstance(row, str) for row in value):
            value = "\n".join(value) + "\n"
        if isinstance(value, os.PathLike) or _is_path(value, folder):
            path = folder / Path(value).expanduser()
            return cls(_parse_rows(read_text(path), f"{path}: "), str(value))
        if not isinstance(value, str):
            raise InputError(f"should be the text of a map or a file's path, not {value!r}.")
        rows = _parse_rows(value, "")
        name = "/".join(rows)
        short = f"{len(rows)}x{len(rows[0])} map {zlib.crc32(name.encode()):08x}"
        return cls(rows, name if len(name) <= MAX_NAME_LENGTH else short)

    def as_file(self) -> tuple[str, bytes]:
        """Returns the suffix and the content of a file that `read` turns into the same map."""
        return ".txt", "".join(f"{row}\n" for row in self.rows).encode()

    @functools.cached_property
    def cells(self) -> NDArray[np.uint8]:
        """The ASCII code of each cell's letter, `[rows, columns]`."""
        return np.frombuffer("".join(self.rows).encode(), np.uint8).reshape(len(self.rows), -1)

    @functools.cached_property
    def starts(self) -> NDArray[np.int32]:
        """The numbers of the start cells."""
        return np.flatnonzero(self.cells == START).astype(np.int32)

    @functools.cached_property
    def returns(self) -> NDArray[np.int32]:
        """The start cells that a cliff leads back to, or just the first if there is no cliff."""
        return self.starts if CLIFF in self.cells else self.starts[:1]

    def __post_init__(self) -> None:
        check_size(self.cells.size, 4, 3 * len(self.returns))

    def __str__(self) -> str:
        return self.name


def _is_path(value: Any, folder: Path) -> bool:
    """Tests whether a value is one line that is not a map, and is or looks like a file name."""
    if not isinstance(value, str) or "\n" in value:
        return False
    if not _UNKNOWN.search(_SEPARATORS.sub("", value).replace("/", "")):
        return False
    return bool(re.search(r"\.[a-z]{3}$|^[a-z_-]{3,}$", value)) or os.path.isfile(folder / value)  # noqa: PTH113


def _parse_rows(text: str, origin: str) -> tuple[str, ...]:
    lines = text.splitlines()
    if len(text.strip().splitlines()) == 1:
        lines = [line.strip() for line in text.split("/")]
    rows: list[str] = []
    for number, line in enumerate(lines, 1):
        row, where = _SEPARATORS.sub("", line), f"{origin}line {number}"
        if unknown := _UNKNOWN.search(row):
            raise InputError(f"{where}: {unknown[0]!r} is not a letter of a map. Use {LEGEND}.")
        # A blank in place of a cell probably means floor, and must not be dropped silently.
        gaps = _CELL.split(line.replace('"', ""))[1:-1]
        if len(set(map(bool, gaps))) > 1 or any(len(re.findall(r"[,;\t]", x)) > 1 for x in gaps):
            raise InputError(f"{where}: has a blank among its cells. Floor is F or a dot.")
        if row and rows and len(row) != len(rows[0]):
            raise InputError(
                f"{where}: has {len(row)} cells, and the first row {len(rows[0])}. "
                "Make them equally long. A space is not a cell; floor is F or a dot."
            )
        if row:
            rows.append(row.upper().replace("F", "."))
    _check_blanks([line.replace('"', "") for line in lines if _SEPARATORS.sub("", line)], origin)
    if not any("S" in row for row in rows):
        raise InputError(f"{origin}no line from 1 to {max(1, len(lines))} has a start. Add an S.")
    return tuple(rows)


def _check_blanks(lines: list[str], origin: str) -> None:
    """Rejects a map that would be a different rectangle if its blanks were read as floor."""
    gaps = any(re.search(r"[\w#]\s\s+[\w#]", line) for line in lines)
    floorless = gaps and not re.search(r"[F.]", "".join(lines), re.IGNORECASE)
    margins = {_CELL.split(line)[0] for line in lines}
    indented = len(set(map(len, margins))) > 1 and len(set(map(len, lines))) == 1
    if floorless or indented:
        raise InputError(f"{origin}has blanks in place of cells. Floor is F or a dot.")
