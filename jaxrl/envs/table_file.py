"""Reading a finite model from CSV, as people type it and spreadsheets save it."""

import csv
import dataclasses
import difflib
import hashlib
import io
import math
import os
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxrl.core import FiniteModel, InputError
from jaxrl.core.errors import suggest
from jaxrl.core.model import ROUNDING, check_size
from jaxrl.envs.files import read_text

REQUIRED = ("state", "action", "next_state", "probability", "reward")
COLUMNS = (*REQUIRED, "terminal")
_FLAGS = dict.fromkeys(("", "0", "0.0", "false", "no", "n", "f"), False)
_FLAGS |= dict.fromkeys(("1", "1.0", "true", "yes", "y", "t", "x"), True)


@dataclasses.dataclass(frozen=True)
class NamedModel:
    """A model with names. Two with the same content are equal, wherever they came from."""

    model: FiniteModel = dataclasses.field(compare=False, repr=False)
    state_names: list[str] = dataclasses.field(compare=False, repr=False)
    action_names: list[str] = dataclasses.field(compare=False, repr=False)
    name: str = dataclasses.field(compare=False)
    text: str | None = dataclasses.field(default=None, compare=False, repr=False)
    digest: str = dataclasses.field(init=False, repr=False)

    @classmethod
    def read(cls, value: Any, folder: Path = Path()) -> "NamedModel":
        """From the path of a CSV file, or from a model, whose names are then its numbers."""
        if isinstance(value, NamedModel):
            return value
        if isinstance(value, FiniteModel):
            model = FiniteModel.from_outcomes(*value[:4], mask=value.mask, start=value.start)
            states, actions = (list(map(str, range(count))) for count in model.mask.shape)
            return cls(model, states, actions, f"a model of {model.states} states")
        if not isinstance(value, str | os.PathLike):
            raise InputError(f"should be the path of a CSV file, not {value!r}.")
        path = folder / Path(value).expanduser()
        if path.suffix == ".npz" and path.is_file():  # from `as_file`
            with np.load(path, allow_pickle=False) as arrays:
                return cls.read(FiniteModel(**arrays))
        text = read_text(path)
        try:
            return cls(*_build(list(_rows(text))), str(value), text)
        except (InputError, csv.Error) as error:
            raise InputError(f"{path}: {error}") from None

    def as_file(self) -> tuple[str, bytes]:
        if self.text is not None:
            return ".csv", self.text.encode()
        np.savez(buffer := io.BytesIO(), **self.model._asdict())
        return ".npz", buffer.getvalue()

    def __post_init__(self) -> None:
        digest = hashlib.sha256(repr((self.state_names, self.action_names)).encode())
        for array in self.model:
            digest.update(array.tobytes())
        object.__setattr__(self, "digest", digest.hexdigest())

    def __str__(self) -> str:
        return self.name


class _Row(NamedTuple):
    line: int
    state: str
    action: str
    next_state: str
    probability: float
    reward: float
    terminal: bool


def _rows(text: str) -> Iterator[_Row]:
    lines = io.StringIO(unicodedata.normalize("NFC", text))
    header_line, delimiter, header = _header(lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    notes = {name: set[str]() for name in header if name not in COLUMNS}
    for cells in reader:
        line, cells = header_line + reader.line_num, [cell.strip() for cell in cells]
        if not any(cells) or list(map(_heading, cells)) == header:
            continue
        if any(cells[len(header) :]):
            raise InputError(f"line {line}: has {len(cells)} cells, and the header {len(header)}.")
        row = dict.fromkeys(COLUMNS, "") | dict(zip(header, cells, strict=False))
        for name, seen in notes.items():
            seen.add(flag if (flag := row.get(name, "").lower()) in _FLAGS else "other")
        for name in REQUIRED:
            if not row[name] or re.search(r"[\x00-\x1f\x7f-\x9f]", row[name]):
                raise InputError(f"line {line}: {name} is {row[name]!r}. Give it a plain value.")
        if (terminal := _FLAGS.get(row["terminal"].lower())) is None:
            raise InputError(f"line {line}: terminal is {row['terminal']!r}. Use true or false.")
        probability, reward = (_number(row, name, line) for name in ("probability", "reward"))
        if not 0 <= probability <= 1:
            raise InputError(f"line {line}: probability is {probability:g}, not from 0 to 1.")
        yield _Row(
            line, row["state"], row["action"], row["next_state"], probability, reward, terminal
        )
    for name, seen in () if "terminal" in header else notes.items():
        if "other" not in seen and any(_FLAGS[flag] for flag in seen):
            raise InputError(
                f"line {header_line}: the column {name!r} holds flags. "
                "Rename it terminal if they end episodes, or else remove it."
            )


def _header(lines: Iterator[str]) -> tuple[int, str, list[str]]:
    """Reads past any title. Returns the header's line number, delimiter and cells."""
    for number, line in enumerate(lines, 1):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            header = list(map(_heading, cells))
            if len(set(header) & set(COLUMNS)) >= 3:
                _check_header(header, number)
                return number, delimiter, header
    raise InputError(
        f"line 1: there is no header. Begin with {','.join(REQUIRED)}. "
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
        # Other columns are notes, but to pass over a mistyped `terminal` would change the result.
        like = [
            cell
            for cell in header
            if cell not in COLUMNS and difflib.get_close_matches(cell, [name])
        ]
        if like:
            raise InputError(f"line {line}: the column {like[0]!r} is unknown. Rename it {name}.")
        if name in REQUIRED:
            raise InputError(f"line {line}: there is no column {name}. Add it.")


def _number(row: dict[str, str], name: str, line: int) -> float:
    """Reads 0.25, 0,25, 1/4 and 25%."""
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


def _check_spelling(rows: list[_Row]) -> None:
    """Names that differ in case alone may be one or two, so neither is assumed."""
    states: dict[str, str] = {}
    actions: dict[str, str] = {}
    for row in rows:
        for name, known in ((row.state, states), (row.next_state, states), (row.action, actions)):
            if (first := known.setdefault(name.casefold(), name)) != name:
                raise InputError(
                    f"line {row.line}: {name!r} and {first!r} differ in letter case alone. "
                    "Spell them alike, or rename one."
                )


def _build(rows: list[_Row]) -> tuple[FiniteModel, list[str], list[str]]:
    if not rows:
        raise InputError("has no rows below its header.")
    _check_spelling(rows)
    states: dict[str, int] = {}
    actions: dict[str, int] = {}
    groups: dict[tuple[int, int], list[_Row]] = {}
    for row in rows:
        state = states.setdefault(row.state, len(states))
        states.setdefault(row.next_state, len(states))
        groups.setdefault((state, actions.setdefault(row.action, len(actions))), []).append(row)

    live = dict.fromkeys(row.state for row in rows)
    for row in rows:
        if row.next_state not in live and not row.terminal:
            raise InputError(
                f"line {row.line}: {row.next_state!r} has no rows of its own. If episodes end "
                f"there, set terminal to true. {suggest(row.next_state, live)}"
            )
    shape = len(states), len(actions), max(map(len, groups.values()))
    check_size(*shape)
    columns = np.zeros((4, *shape))
    for (state, action), group in groups.items():
        if abs((total := sum(row.probability for row in group)) - 1) > ROUNDING:
            raise InputError(
                f"line {group[0].line}: the probabilities of {group[0].action!r} in "
                f"{group[0].state!r} sum to {total:g}, not to 1."
            )
        for slot, row in enumerate(group):
            outcome = states[row.next_state], row.probability, row.reward, row.terminal
            columns[:, state, action, slot] = outcome
    return FiniteModel.from_outcomes(*columns), list(states), list(actions)
