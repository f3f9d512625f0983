"""Finding what a table's author probably did not mean, although the table can be read."""

import collections
import re
import unicodedata
from collections.abc import Iterator

from jaxrl.core import InputError
from jaxrl.core.fields import PointedThousands
from jaxrl.envs.finite.table_file import COLUMNS, FLAGS, Row, Sheet, as_number

MOST_NAMED = 10
_SPREADSHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?])")
_ENDING = re.compile(r"(is|episode|game)?(done|end(s|ed)?|final|finished|over|stop|absorbing)\W*")


def check(sheet: Sheet, rows: list[Row]) -> None:
    """Refuses what has two readings."""
    _check_flags(sheet)
    _check_thousands(sheet)
    _check_spelling(rows)
    for row in rows:
        for name in filter(_SPREADSHEET_ERROR.fullmatch, (row.state, row.action, row.next_state)):
            raise InputError(f"line {row.line}: {name} is a spreadsheet's error, not a name.")


def remarks(sheet: Sheet, rows: list[Row]) -> list[str]:
    """Names what has no effect. A state that looks like a slip of the pen is refused instead."""
    found = []
    if ignored := [x or "one without a name" for x, cells in _notes(sheet) if any(cells)]:
        found.append(f"these columns are ignored: {_listed(ignored)}.")
    first, states = rows[0].state, {row.state for row in rows}
    if all(row.next_state != first for row in rows):
        _check_lookalikes([first], rows, "is never led to")
        if len(states) > 1 and {x for x in states if as_number(x) is None} == {first}:
            found.append(f"episodes start in {first!r}, although the other states are numbers.")
    if lost := _unreachable(rows):
        _check_lookalikes(lost[:MOST_NAMED], rows, "cannot be reached")
        names = _listed([repr(name) for name in lost])
        found.append(f"these states cannot be reached from {first!r}: {names}.")
    return found


def _notes(sheet: Sheet) -> list[tuple[str, set[str]]]:
    """The heading and the distinct cells of each column that is not read."""
    return [
        (name, {cells[index].lower() for _, cells in sheet.lines if index < len(cells)})
        for index, name in enumerate(sheet.header)
        if name not in COLUMNS
    ]


def _check_flags(sheet: Sheet) -> None:
    for name, cells in () if "terminal" in sheet.header else _notes(sheet):
        marks = cells - {""}
        flags = any(map(FLAGS.get, marks)) and (marks <= FLAGS.keys() or len(marks) <= 2)
        counts = all(map(str.isdecimal, marks)) and not marks <= {"0", "1"}
        if (flags and not counts) or (marks and _ENDING.fullmatch(name)):
            raise InputError(
                f"line {sheet.header_line}: the column {name!r} holds flags. "
                "Rename it terminal if they end episodes, or else remove it."
            )


def _check_thousands(sheet: Sheet) -> None:
    """Where decimals have a comma, as they mostly do beside semicolons, 1.500 may be 1500."""
    cells = [*sheet.column("reward"), *sheet.column("probability")]
    doubtful = {
        line: cell
        for line, cell in sheet.column("reward")
        if PointedThousands.PATTERN.fullmatch(cell.lstrip("\N{MINUS SIGN}"))
    }
    commas = any("," in cell for _, cell in cells)
    points = any("." in cell and cell != doubtful.get(line) for line, cell in cells)
    if doubtful and (commas or (sheet.delimiter == ";" and not points)):
        line, cell = min(doubtful.items())
        raise InputError(
            f"line {line}: reward {cell} has two readings. "
            f"Write {cell.replace('.', '')}, or {cell}0 for a decimal point."
        )


def _check_spelling(rows: list[Row]) -> None:
    """Names that differ only in letter case, spacing or a number's form may be one or two."""
    states = {x: row.line for row in reversed(rows) for x in (row.next_state, row.state)}
    actions = {row.action: row.line for row in reversed(rows)}
    for lines in (states, actions):
        known: dict[object, str] = {}
        for name in sorted(lines, key=lines.__getitem__):
            if (first := known.setdefault(_as_seen(name), name)) != name:
                raise InputError(
                    f"line {lines[name]}: {name!r} and {first!r} differ only in letter case, "
                    "spaces or zeros. Spell them alike, or rename one."
                )


def _as_seen(name: str) -> object:
    name = unicodedata.normalize("NFKC", name)
    if re.fullmatch(r"-?\d+\.0*", name) or name == str(int(as_number(name) or 0)):
        return as_number(name)
    visible = (x for x in name.casefold() if unicodedata.category(x) != "Cf")
    return " ".join("".join(visible).split())


def _unreachable(rows: list[Row]) -> list[str]:
    leading = collections.defaultdict(list)
    for row in rows:
        leading[row.state].append(row.next_state)
    reached = {rows[0].state}
    waiting = [*reached]
    for state in waiting:  # which grows meanwhile
        waiting += (new := set(leading.get(state, ())) - reached)
        reached |= new
    return [state for state in leading if state not in reached]


def _check_lookalikes(lost: list[str], rows: list[Row], why: str) -> None:
    """A mistyped state has taken some of the actions of the state that was meant."""
    actions, lines = collections.defaultdict(set), {row.state: row.line for row in reversed(rows)}
    for row in rows:
        actions[row.state].add(row.action)
    for name in lost:
        for other, own in actions.items():
            if own.isdisjoint(actions[name]) and (other in _slips(name) or name in _slips(other)):
                raise InputError(
                    f"line {lines[name]}: {name!r} {why}, and looks like {other!r}. "
                    "Spell them alike, or rename one."
                )


def _slips(name: str) -> Iterator[str]:
    """With two letters swapped, or an inner one left out. Names that differ otherwise are usual."""
    for i in range(1, len(name) - 1):
        if name[i - 1 : i + 2].isalpha():
            yield name[:i] + name[i + 1 :]
            yield name[:i] + name[i + 1] + name[i] + name[i + 2 :]


def _listed(names: list[str]) -> str:
    more = len(names) - MOST_NAMED
    return ", ".join(names[:MOST_NAMED]) + f" and {more:,} more" * (more > 0)
