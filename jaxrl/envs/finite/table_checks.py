"""Checks for what a table's author probably did not mean, even though the table can be parsed."""

import collections
import re
import unicodedata
from collections.abc import Iterator

from jaxrl.core import InputError
from jaxrl.core.fields import PointedThousands
from jaxrl.envs.finite.table_file import COLUMNS, FLAGS, Row, Sheet, as_number

Successors = dict[str, set[str]]  # the next states of each state, in the order of the rows

MAX_LISTED = 10
_SPREADSHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?])")
_ENDING = re.compile(r"(is|episode|game)?(done|end(s|ed)?|final|finished|over|stop|absorbing)\W*")


def check(sheet: Sheet, rows: list[Row]) -> None:
    """Raises `InputError` for ambiguous columns, numbers and names."""
    _check_flags(sheet)
    _check_thousands(sheet)
    _check_spelling(rows)
    for row in rows:
        for name in filter(_SPREADSHEET_ERROR.fullmatch, (row.state, row.action, row.next_state)):
            raise InputError(f"line {row.line}: {name} is a spreadsheet's error, not a name.")


def ignored_columns(sheet: Sheet) -> str:
    """Lists the columns that have content and are not read, or returns an empty string."""
    return _listed([x or "one without a name" for x, cells in _unused_columns(sheet) if any(cells)])


def checked_successors(rows: list[Row]) -> Successors:
    """Returns each state's next states, unless an unreachable state looks like a misspelling."""
    successors: Successors = {}
    for row in rows:
        successors.setdefault(row.state, set()).add(row.next_state)
    if all(row.next_state != rows[0].state for row in rows):
        _check_lookalikes([rows[0].state], rows, "is never led to")
    if lost := _unreachable(successors, rows[0].state):
        _check_lookalikes(lost[:MAX_LISTED], rows, "cannot be reached")
    return successors


def start_warnings(successors: Successors, start: str | None) -> Iterator[str]:
    """Yields what is suspicious about the start state, which by default is the first row's."""
    if start is None:
        start, *others = successors
        odd_one_out = as_number(start) is None and None not in map(as_number, others)
        if others and odd_one_out and not any(start in x for x in successors.values()):
            yield f"episodes start in {start!r}, although the other states are numbers."
    if lost := _unreachable(successors, start):
        yield f"these states cannot be reached from {start!r}: {_listed(list(map(repr, lost)))}."


def _unused_columns(sheet: Sheet) -> list[tuple[str, set[str]]]:
    """Returns the heading and the distinct cells of each column that is not read."""
    return [
        (name, {cells[index].lower() for _, cells in sheet.lines if index < len(cells)})
        for index, name in enumerate(sheet.header)
        if name not in COLUMNS
    ]


def _check_flags(sheet: Sheet) -> None:
    for name, cells in () if "terminal" in sheet.header else _unused_columns(sheet):
        marks = cells - {""}
        flags = any(map(FLAGS.get, marks)) and (marks <= FLAGS.keys() or len(marks) <= 2)
        counts = all(map(str.isdecimal, marks)) and not marks <= {"0", "1"}
        if (flags and not counts) or (marks and _ENDING.fullmatch(name)):
            raise InputError(
                f"line {sheet.header_line}: the column {name!r} holds flags. "
                "Rename it terminal if they end episodes, or else remove it."
            )


def _check_thousands(sheet: Sheet) -> None:
    """Rejects 1.500, which may mean 1500, if the file has decimal commas or likely would."""
    cells = [*sheet.column("reward"), *sheet.column("probability")]
    ambiguous = {
        line: cell
        for line, cell in sheet.column("reward")
        if PointedThousands.PATTERN.fullmatch(cell.lstrip("\N{MINUS SIGN}"))
    }
    commas = any("," in cell for _, cell in cells)
    points = any("." in cell and cell != ambiguous.get(line) for line, cell in cells)
    if ambiguous and (commas or (sheet.delimiter == ";" and not points)):
        line, cell = min(ambiguous.items())
        raise InputError(
            f"line {line}: reward {cell} has two readings. "
            f"Write {cell.replace('.', '')}, or {cell}0 for a decimal point."
        )


def _check_spelling(rows: list[Row]) -> None:
    """Rejects names that differ only in letter case, spacing or the form of a number."""
    states = {x: row.line for row in reversed(rows) for x in (row.next_state, row.state)}
    actions = {row.action: row.line for row in reversed(rows)}
    for lines in (states, actions):
        known: dict[object, str] = {}
        for name in sorted(lines, key=lines.__getitem__):
            if (first := known.setdefault(_canonical(name), name)) != name:
                raise InputError(
                    f"line {lines[name]}: {name!r} and {first!r} differ only in letter case, "
                    "spaces or zeros. Spell them alike, or rename one."
                )


def _canonical(name: str) -> object:
    name = unicodedata.normalize("NFKC", name)
    if re.fullmatch(r"-?\d+\.0*", name) or name == str(int(as_number(name) or 0)):
        return as_number(name)
    visible = (x for x in name.casefold() if unicodedata.category(x) != "Cf")
    return " ".join("".join(visible).split())


def _unreachable(successors: Successors, start: str) -> list[str]:
    reached, queue = {start}, [start]
    for state in queue:  # breadth-first search: the queue grows during the loop
        queue += (new := successors.get(state, set()) - reached)
        reached |= new
    return [state for state in successors if state not in reached]


def _check_lookalikes(lost: list[str], rows: list[Row], why: str) -> None:
    """Rejects a state that seems to be a misspelling of another, and took some of its actions."""
    actions, lines = collections.defaultdict(set), {row.state: row.line for row in reversed(rows)}
    for row in rows:
        actions[row.state].add(row.action)
    for name in lost:
        for other, own in actions.items():
            if own.isdisjoint(actions[name]) and (other in _typos(name) or name in _typos(other)):
                raise InputError(
                    f"line {lines[name]}: {name!r} {why}, and looks like {other!r}. "
                    "Spell them alike, or rename one."
                )


def _typos(name: str) -> Iterator[str]:
    """Yields the name with two letters swapped or an inner one dropped. Other edits are common."""
    for i in range(1, len(name) - 1):
        if name[i - 1 : i + 2].isalpha():
            yield name[:i] + name[i + 1 :]
            yield name[:i] + name[i + 1] + name[i] + name[i + 2 :]


def _listed(names: list[str]) -> str:
    more = len(names) - MAX_LISTED
    return ", ".join(names[:MAX_LISTED]) + f" and {more:,} more" * (more > 0)
