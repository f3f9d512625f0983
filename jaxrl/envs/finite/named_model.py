"""A finite model with names for its states and actions, and the files that it is read from."""

import csv
import dataclasses
import functools
import hashlib
import io
import logging
import os
from pathlib import Path
from typing import Any

import numpy as np

from jaxrl.core import FiniteModel, InputError
from jaxrl.envs.finite import table_checks, table_file
from jaxrl.envs.finite.files import read_text
from jaxrl.envs.finite.table_checks import Successors

_NAMES = ("state_names", "action_names")

logger = logging.getLogger("jaxrl")


@dataclasses.dataclass(frozen=True)
class NamedModel:
    """A model with names. Two with the same content are equal, whatever their origin.

    Attributes:
        model: The validated model.
        state_names: The name of each state.
        action_names: The name of each action.
        name: What the model is called in summaries.
        text: The CSV text that it was read from, if any.
        successors: For each state that has rows in that text, the next states of those rows.
        digest: A hash of the model and the names, by which instances are compared.
    """

    model: FiniteModel = dataclasses.field(compare=False, repr=False)
    state_names: list[str] = dataclasses.field(compare=False, repr=False)
    action_names: list[str] = dataclasses.field(compare=False, repr=False)
    name: str = dataclasses.field(compare=False)
    text: str | None = dataclasses.field(default=None, compare=False, repr=False)
    successors: Successors | None = dataclasses.field(default=None, compare=False, repr=False)
    digest: str = dataclasses.field(init=False, repr=False)

    @classmethod
    def read(cls, value: Any, folder: Path = Path()) -> "NamedModel":
        """Reads and validates a model.

        Args:
            value: The path of a CSV file, or a `FiniteModel`, whose names are then its numbers.
            folder: The folder that a path is relative to.

        Returns:
            The named model.

        Raises:
            InputError: If the file cannot be read, or the model is invalid.
        """
        if isinstance(value, NamedModel):
            return value
        if isinstance(value, FiniteModel):
            model = FiniteModel.from_outcomes(*value[:4], mask=value.mask, start=value.start)
            states, actions = (list(map(str, range(count))) for count in model.mask.shape)
            return cls(model, states, actions, f"a model of {model.states} states")
        if not isinstance(value, str | os.PathLike):
            raise InputError(f"should be the path of a CSV file, not {value!r}.")
        path = folder / Path(value).expanduser()
        if path.suffix == ".npz" and path.is_file():  # written by `as_file`
            with np.load(path, allow_pickle=False) as arrays:
                named = cls.read(FiniteModel(*(arrays[name] for name in FiniteModel._fields)))
                names = {x: arrays[x].tolist() for x in _NAMES if x in arrays}
                return dataclasses.replace(named, **names)
        return _read_table(path, read_text(path), str(value))

    def as_file(self) -> tuple[str, bytes]:
        """Returns the suffix and the content of a file that `read` turns into the same model."""
        if self.text is not None:
            return ".csv", self.text.encode()
        names = {name: getattr(self, name) for name in _NAMES}
        np.savez(buffer := io.BytesIO(), **self.model._asdict(), **names)
        return ".npz", buffer.getvalue()

    def __post_init__(self) -> None:
        digest = hashlib.sha256(repr((self.state_names, self.action_names)).encode())
        for array in self.model:
            digest.update(array.tobytes())
        object.__setattr__(self, "digest", digest.hexdigest())

    def __str__(self) -> str:
        return self.name


@functools.lru_cache(maxsize=1)  # so that the points of a sweep warn only once
def warn_about_start(table: NamedModel, name: str, start: str | None) -> None:
    """Logs what is suspicious about starting the CSV table called `name` in the state `start`."""
    for warning in table_checks.start_warnings(table.successors, start) if table.successors else ():
        logger.warning("%s: %s", name, warning)


@functools.lru_cache(maxsize=1)  # every point of a sweep reads the file
def _read_table(path: Path, text: str, name: str) -> NamedModel:
    try:
        sheet = table_file.without_comments(text)
        rows = table_file.parse(sheet)
        table_checks.check(sheet, rows)
        states, actions = map(table_file.in_numeric_order, table_file.names(rows))
        built = table_file.build(rows, states, actions)
        successors = table_checks.checked_successors(rows)
    except (InputError, csv.Error) as error:
        raise InputError(f"{path}: {error}") from None
    if ignored := table_checks.ignored_columns(sheet):
        logger.warning("%s: these columns are ignored: %s.", path, ignored)
    return NamedModel(*built, name, text, successors)
