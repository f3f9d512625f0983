"""Checking the fixed data that `fit` learns from."""

from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from jaxrl.core import Box, Env, FieldError, InputError, Transition
from jaxrl.core.errors import suggest

_REQUIRED = ("observation", "action", "reward", "next_observation", "terminated")


def read_data(env: Env, data: Transition | Mapping[str, Any]) -> Transition:
    """`[samples]` transitions in the shapes and dtypes of `env`, from arrays by name."""
    if not isinstance(data, Transition | Mapping):
        raise InputError(f"data should be arrays by name: {', '.join(_REQUIRED)}.")
    named = data._asdict() if isinstance(data, Transition) else data
    given = {name: values for name, values in named.items() if values is not None}
    for name in given.keys() - Transition._fields:
        raise FieldError(f"data.{name}", f"unknown key. {suggest(name, Transition._fields)}")
    for name in _REQUIRED:
        if name not in given:
            raise FieldError(f"data.{name}", "is required.")
    batch = np.shape(given["reward"])
    if not batch or 0 in batch:
        raise FieldError("data.reward", "needs an entry for each of one or more samples.")

    likes = jax.eval_shape(lambda: Transition.blank(env))._asdict()
    spaces = dict.fromkeys(("observation", "next_observation"), env.observation_space)
    spaces["action"] = env.action_space
    columns: dict[str, Any] = dict.fromkeys(likes)
    for name, values in ({"truncated": np.zeros(batch)} | given).items():
        if likes[name] is not None:
            columns[name] = _column(name, values, batch, likes[name], spaces.get(name))
    return Transition(**columns)


def _column(name: str, values: Any, batch: tuple[int, ...], like: Any, space: Any) -> Any:
    key = f"data.{name}"
    try:
        values = np.asarray(values, np.float64)
    except (TypeError, ValueError):
        raise FieldError(key, "should be an array of numbers.") from None
    if values.shape != (*batch, *like.shape):
        raise FieldError(key, f"has the shape {values.shape}, not {(*batch, *like.shape)}.")
    valid = np.isfinite(values)
    if like.dtype == bool or (space is not None and not isinstance(space, Box)):
        valid &= np.isin(values, np.arange(2 if space is None else space.n))
    if not valid.all():
        place = np.argwhere(~valid)[0].tolist()
        wanted = space or ("true or false" if like.dtype == bool else "a finite number")
        raise FieldError(key, f"is {values[*place]:g} at {place}, and should be {wanted}.")
    return values.reshape(-1, *like.shape).astype(like.dtype)
