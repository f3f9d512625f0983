"""Parses the values of `--set` and `--sweep`, which are TOML with optional quotes and brackets."""

import tomllib
from collections.abc import Iterator
from typing import Any

from jaxrl.config.reading import parse_toml
from jaxrl.core import InputError


def assignments(arguments: list[str]) -> dict[str, Any]:
    """Parses `KEY=VALUE` arguments into a dict. The last value of a repeated key wins."""
    return {key: _value(text) for key, text in _pairs(arguments, "--set", "agent.gamma=0.98")}


def sweeps(arguments: list[str]) -> dict[str, Any]:
    """Parses `KEY=V1,V2` and `KEY=DISTRIBUTION:LOW,HIGH` arguments into a dict.

    The lists of a repeated key are concatenated.
    """
    grid: dict[str, Any] = {}
    for key, text in _pairs(arguments, "--sweep", "agent.gamma=0.98,0.99"):
        distribution, colon, ends = text.partition(":")
        ranged = bool(colon) and (ends := _toml(f"[{ends}]")) is not None
        if key in grid and (ranged or isinstance(grid[key], dict)):
            raise InputError(f"--sweep {key}: a range cannot be combined with other values.")
        if ranged:
            grid[key] = {distribution: ends}
            continue
        values = _toml(f"[{text}]")
        grid.setdefault(key, []).extend(map(_value, text.split(",")) if values is None else values)
    return grid


def _pairs(arguments: list[str], option: str, example: str) -> Iterator[tuple[str, str]]:
    for argument in arguments:
        key, _, text = (part.strip() for part in argument.partition("="))
        if not (key and text):
            raise InputError(f"{option} {argument}: needs a key and a value, as in {example}.")
        yield key, text


def _value(text: str) -> Any:
    candidates = _toml(text), _toml(f"[{text}]"), text.strip()
    return next(value for value in candidates if value is not None)


def _toml(text: str) -> Any:
    try:
        return parse_toml(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return None
