"""Reads and validates the offline dataset that `fit` learns from."""

import os
import statistics
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxrl.core import Box, Discrete, Env, FieldError, InputError, Transition
from jaxrl.core.errors import suggest
from jaxrl.core.spaces import describe_range, named_leaves, outside

Data = Transition | Mapping[str, Any] | str | os.PathLike[str]

_REQUIRED = ("observation", "action", "reward", "next_observation", "terminated")


def read_data(env: Env, data: Data) -> Transition:
    """Returns a dataset as validated transitions with the shapes and dtypes of `env`.

    Args:
        env: The environment whose spaces the data must match.
        data: A `Transition`, a mapping from its field names to arrays, or the path of a .npz file
            of such arrays. The arrays have the same leading batch axes, which are flattened. A
            dictionary observation is nested, or has names such as `observation.stock`.

    Returns:
        A `Transition` whose arrays have the shape `[samples, ...]`.

    Raises:
        InputError: If the file cannot be read, or an array is missing, unknown or invalid.
    """
    if not isinstance(data, str | os.PathLike):
        return _checked(env, data)
    try:
        return _checked(env, _load(Path(data)))
    except InputError as error:
        raise InputError(f"{data}: {error}") from None


def _load(path: Path) -> dict[str, Any]:
    arrays = {}
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            for name in archive:
                try:
                    arrays[name] = archive[name]
                except ValueError:
                    raise FieldError(
                        f"data.{name}",
                        "is ragged or contains Python objects. "
                        "Save plain arrays, as in numpy.savez(file, **data).",
                    ) from None
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror or error}.") from None
    except (zipfile.BadZipFile, zlib.error, EOFError):
        raise InputError("is not a whole .npz file. Write it with numpy.savez.") from None
    return arrays


def _checked(env: Env, data: Any) -> Transition:
    if not isinstance(data, Transition | Mapping):
        raise InputError(f"data should be a .npz file or a dict with: {', '.join(_REQUIRED)}.")
    named = named_leaves(data._asdict() if isinstance(data, Transition) else data)
    given = {name: values for name, values in named.items() if values is not None}
    like = jax.eval_shape(lambda: Transition.zeros(env))
    templates = named_leaves(like._asdict())
    for name in sorted(given.keys() - templates.keys()):
        raise FieldError(f"data.{name}", f"unknown key. {suggest(name, templates)}")
    required = [x for x in templates if x.partition(".")[0] in _REQUIRED]
    for name in (*required, *["passed"] * env.takes_turns):
        if name not in given:
            raise FieldError(f"data.{name}", "is required.")
    given = {name: _numbers(name, values) for name, values in given.items()}
    batches = (given[x].shape[: given[x].ndim - templates[x].ndim] for x in required)
    batch = statistics.mode(batches)  # An error then names the array that is the outlier.
    if not batch or 0 in batch:
        raise FieldError("data.reward", "needs an entry for each of one or more samples.")

    observations = dict.fromkeys(("observation", "next_observation"), env.observation_space)
    spaces = named_leaves(observations | {"action": env.action_space})
    columns: dict[str, Any] = dict.fromkeys(templates)
    for name, values in ({"truncated": np.zeros(batch)} | given).items():
        if templates[name] is not None:
            columns[name] = _column(name, values, batch, templates[name], spaces.get(name))
    if columns["next_mask"] is not None:
        for index in np.flatnonzero(~columns["next_mask"].any(axis=1) & ~columns["terminated"]):
            raise FieldError(
                "data.next_mask", f"has no legal action in sample {index}, which is not terminal."
            )
    return Transition.of_columns(columns)


def _numbers(name: str, values: Any) -> Any:
    try:
        array = np.asarray(values)
    except ValueError:
        raise FieldError(f"data.{name}", "is ragged: its entries differ in length.") from None
    if array.dtype.kind not in "biuf":
        raise FieldError(f"data.{name}", "should be an array of numbers.")
    return array


def _column(name: str, values: Any, batch: tuple[int, ...], template: Any, space: Any) -> Any:
    key = f"data.{name}"
    if values.shape not in (shape := (*batch, *template.shape), (*shape, 1)):
        raise FieldError(key, f"has the shape {values.shape}, but the other arrays imply {shape}.")
    values = values.reshape(shape)
    with np.errstate(all="ignore"):
        column = values.astype(template.dtype, copy=False)
    if template.dtype.kind == "f":
        valid, expected = np.isfinite(column), "a finite number"
    else:
        valid, expected = column == values, "true or false" if space is None else space
    if isinstance(space, Discrete):
        valid &= (column >= 0) & (column < space.n)
    elif isinstance(space, Box) and template.dtype.kind != "f":
        expected = f"an integer of type {template.dtype}"
    if not valid.all():
        position = [int(x) for x in np.unravel_index(np.argmin(valid), shape)]
        raise FieldError(key, f"is {values[*position]:g} at {position}, and should be {expected}.")
    column = column.reshape(-1, *template.shape)
    if isinstance(space, Box):
        for index in np.flatnonzero(outside(space, column)):
            raise FieldError(
                key, f"is outside its space, {describe_range(space)}, in sample {index}."
            )
        if (
            values.dtype.kind == "f"
            and template.dtype == np.uint8
            and column.max() == 1 < space.high.max()
        ):
            raise FieldError(key, f"looks scaled to [0, 1]. Provide it {describe_range(space)}.")
    return column
