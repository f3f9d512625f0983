"""Parsing a transition table from CSV, in the forms that people type and spreadsheets save."""

import contextlib
import csv
import difflib
import io
import math
import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from jaxrl.core import FiniteModel, InputError
from jaxrl.core.errors import suggest
from jaxrl.core.model import ROUNDING, check_size

REQUIRED = ("state", "action", "next_state", "probability", "reward")
COLUMNS = (*REQUIRED, "terminal")
# These include the words that spreadsheets in other languages save.
_FALSE = "0 0.0 - false no n f falsch faux falso onwaar"
_TRUE = "1 1.0 x true yes y t wahr vrai verdadero verdadeiro vero waar"
FLAGS = dict.fromkeys(("", *_FALSE.split()), False) | dict.fromkeys(_TRUE.split(), True)
_DELIMITERS = ",;\t|"
_COMMENT = re.compile(f" *#(?![{_DELIMITERS}])")  # a column may have the heading #


class Sheet(NamedTuple):
    """The cells of a CSV file, from its header on.

    Attributes:
        header_line: The line number of the header.
        delimiter: The character between cells.
        header: The normalized column names.
        lines: The line number and the cells of each line that is not empty.
    """

    header_line: int
    delimiter: str
    header: list[str]
    lines: list[tuple[int, list[str]]]

    @classmethod
    def of(cls, text: str) -> "Sheet":
        """Finds the header and the delimiter, and splits the lines below into cells."""
        rest = io.StringIO(unicodedata.normalize("NFC", text))
        first, delimiter, header = _header(rest)
        reader = csv.reader(rest, delimiter=delimiter, skipinitialspace=True)
        lines = ((first + reader.line_num, [cell.strip() for cell in cells]) for cells in reader)
        kept = [(line, x) for line, x in lines if any(x) and list(map(_heading, x)) != header]
        return cls(first, delimiter, header, kept)

    def column(self, name: str) -> Iterator[tuple[int, str]]:
        """Yields the line number and the cell of each line in the column `name`."""
        index = self.header.index(name)
        return ((line, cells[index]) for line, cells in self.lines if index < len(cells))

    def cells(self, line: str) -> list[str]:
        """Splits one line of text into cells, with this sheet's delimiter."""
        cells = next(csv.reader([line], delimiter=self.delimiter, skipinitialspace=True))
        return [cell.strip() for cell in cells]


class Row(NamedTuple):
    """One transition of a table, with its line number."""

    line: int
    state: str
    action: str
    next_state: str
    probability: float
    reward: float
    terminal: bool


def without_comments(text: str) -> Sheet:
    """Splits text into cells, dropping lines that begin with # unless they name a state like #1."""
    lines = unicodedata.normalize("NFC", text).split("\n")
    marked = {number: x for number, x in enumerate(lines, 1) if _COMMENT.match(x)}
    sheet = Sheet.of("\n".join("" if _COMMENT.match(x) else x for x in lines))
    rows = {}
    for number in (x for x in marked if x > sheet.header_line):
        with contextlib.suppress(InputError):  # a line that is not a valid row is a comment
            rows[number] = _row(number, sheet.header, sheet.cells(marked[number]))
    if not rows:
        return sheet
    known = {cell for name in REQUIRED[:3] for _, cell in sheet.column(name)}
    known |= {row.next_state for row in rows.values()}
    ambiguous = [(x, sheet.cells(marked[x])) for x in rows]
    ambiguous = [(x, y) for x, y in ambiguous if y[0] in known or y[0].lstrip("# ") not in known]
    if ambiguous and not any(name.startswith("#") for name in known):
        raise InputError(
            f"line {ambiguous[0][0]}: {ambiguous[0][1][0]!r} may be a name or begin a comment. "
            "Rename it, or delete the line."
        )
    return sheet._replace(lines=sorted(sheet.lines + ambiguous))


def parse(sheet: Sheet) -> list[Row]:
    """Converts the sheet's lines to rows, or raises `InputError` for the first invalid one."""
    if not sheet.lines:
        raise InputError("has no rows below its header.")
    return [_row(line, sheet.header, cells) for line, cells in sheet.lines]


def names(rows: list[Row]) -> tuple[list[str], list[str]]:
    """Returns the names of the states and of the actions, in order of first appearance."""
    states = dict.fromkeys(name for row in rows for name in (row.state, row.next_state))
    return list(states), list(dict.fromkeys(row.action for row in rows))


def in_numeric_order(names: list[str]) -> list[str]:
    """Sorts names so that 0 to n - 1 keep their numbers, and any other names follow them.

    If all names are numbers, such as 1 to n, they are sorted numerically.
    """
    numbers = {name: number for name in names if (number := as_number(name)) is not None}
    counted = {name: x for name, x in numbers.items() if x >= 0}
    if sorted(counted.values()) == list(range(len(counted))) and counted:
        return sorted(names, key=lambda name: counted.get(name, math.inf))
    return sorted(names, key=numbers.__getitem__) if len(numbers) == len(names) else names


def as_number(name: str) -> float | None:
    """Returns the finite number that a name spells, or None."""
    with contextlib.suppress(ValueError):
        if "_" not in name and math.isfinite(number := float(name)):  # Python reads 1_0 as 10
            return number
    return None


def build(
    rows: list[Row], states: list[str], actions: list[str]
) -> tuple[FiniteModel, list[str], list[str]]:
    """Builds the model of a table. Episodes start in the state of the first row.

    Args:
        rows: The transitions.
        states: The state names, in the order in which to number them.
        actions: The action names, in the order in which to number them.

    Returns:
        The model, `states` and `actions`.

    Raises:
        InputError: If an episode can continue in a state without rows, or the probabilities of an
            action do not sum to 1.
    """
    live = dict.fromkeys(row.state for row in rows)
    groups: dict[tuple[str, str], list[Row]] = {}
    for row in rows:
        groups.setdefault((row.state, row.action), []).append(row)
        if row.next_state not in live and not row.terminal:
            raise InputError(
                f"line {row.line}: {row.next_state!r} has no rows of its own. If episodes end "
                f"there, set terminal to true. {suggest(row.next_state, live)}"
            )
    shape = len(states), len(actions), max(map(len, groups.values()))
    check_size(*shape)
    state_of, action_of = ({name: i for i, name in enumerate(x)} for x in (states, actions))
    columns = np.zeros((4, *shape))
    for (state, action), group in groups.items():
        if abs((total := sum(row.probability for row in group)) - 1) > ROUNDING:
            raise InputError(
                f"line {group[0].line}: the probabilities of {action!r} in {state!r} sum to "
                f"{total:g}, not to 1."
            )
        for slot, row in enumerate(group):
            outcome = state_of[row.next_state], row.probability, row.reward, row.terminal
            columns[:, state_of[state], action_of[action], slot] = outcome
    return FiniteModel.from_outcomes(*columns, start=state_of[rows[0].state]), states, actions


def _row(line: int, header: list[str], cells: list[str]) -> Row:
    if any(cells[len(header) :]):
        raise InputError(f"line {line}: has {len(cells)} cells, and the header {len(header)}.")
    row = dict.fromkeys(COLUMNS, "") | dict(zip(header, cells, strict=False))
    for name in REQUIRED:
        if not row[name] or re.search(r"[\x00-\x1f\x7f-\x9f]", row[name]):
            raise InputError(f"line {line}: {name} is {row[name]!r}. Give it a plain value.")
    if (terminal := FLAGS.get(row["terminal"].lower())) is None:
        raise InputError(f"line {line}: terminal is {row['terminal']!r}. Use true or false.")
    probability, reward = (_number(row, name, line) for name in ("probability", "reward"))
    if not 0 <= probability <= 1:
        raise InputError(f"line {line}: probability is {probability:g}, not from 0 to 1.")
    return Row(line, row["state"], row["action"], row["next_state"], probability, reward, terminal)


def _header(lines: Iterator[str]) -> tuple[int, str, list[str]]:
    """Skips any title lines, and returns the header's line number, delimiter and cells."""
    widest: tuple[int, list[str]] = 1, []
    for number, line in enumerate(lines, 1):
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            header = list(map(_heading, cells))
            if len(set(header) & set(COLUMNS)) >= 3:
                _check_header(header, number)
                return number, delimiter, header
            if len(widest[1]) < len(REQUIRED) <= len(filled := [x.strip() for x in cells if x]):
                widest = number, filled
    needed = f"{', '.join(REQUIRED)} and optionally terminal"
    if widest[1] and all(as_number(x) is None for x in widest[1]):
        found = ", ".join(widest[1][:12])
        raise InputError(f"line {widest[0]}: has the columns {found}. It needs {needed}.")
    raise InputError(
        f"line {widest[0]}: there is no header. Begin with {','.join(REQUIRED)}. "
        "If this is a map, name it .txt."
    )


def _heading(cell: str) -> str:
    letters = re.sub(r"[\s_-]", "", cell.lower())
    return "next_state" if letters == "nextstate" else letters


def _check_header(header: list[str], line: int) -> None:
    for name in COLUMNS:
        if header.count(name) > 1:
            raise InputError(f"line {line}: has two columns named {name}. Remove one.")
        if name in header:
            continue
        # Other columns are notes, but ignoring a misspelled `terminal` would change the result.
        like = [x for x in header if x not in COLUMNS and difflib.get_close_matches(x, [name])]
        found = f"It has {', '.join(filter(None, header))}, and needs {', '.join(REQUIRED)}."
        if like:
            fix = f"Rename it {name}. {found}"
            raise InputError(f"line {line}: the column {like[0]!r} is unknown. {fix}")
        if name in REQUIRED:
            raise InputError(f"line {line}: there is no column {name}. {found}")


def _number(row: dict[str, str], name: str, line: int) -> float:
    """Parses a number in any of the forms 0.25, 0,25, 1/4 and 25%."""
    text = row[name].replace("\N{MINUS SIGN}", "-")
    if re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", text) and name == "reward":
        raise InputError(f"line {line}: reward {text} has two readings. Write it without a comma.")
    numerator, slash, denominator = text.replace(",", ".").replace("%", "/100").partition("/")
    try:
        number = float(numerator) / float(denominator if slash else 1)
    except (ValueError, ZeroDivisionError):
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"line {line}: {name} is {text!r}, which is not a finite number.")
    return number
