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

_NAMES = ("state_names", "action_names")

logger = logging.getLogger("jaxrl")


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
                named = cls.read(FiniteModel(*(arrays[name] for name in FiniteModel._fields)))
                names = {x: arrays[x].tolist() for x in _NAMES if x in arrays}
                return dataclasses.replace(named, **names)
        text = read_text(path)
        return cls(*_read_table(path, text), str(value), text)

    def as_file(self) -> tuple[str, bytes]:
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


@functools.lru_cache(maxsize=1)  # the points of a sweep each read it
def _read_table(path: Path, text: str) -> tuple[FiniteModel, list[str], list[str]]:
    try:
        sheet = table_file.without_comments(text)
        rows = table_file.parse(sheet)
        table_checks.check(sheet, rows)
        states, actions = map(table_file.in_numeric_order, table_file.names(rows))
        built = table_file.build(rows, states, actions)
        remarks = table_checks.remarks(sheet, rows)
    except (InputError, csv.Error) as error:
        raise InputError(f"{path}: {error}") from None
    for remark in remarks:
        logger.warning("%s: %s", path, remark)
    return built
