"""Prevents Python from importing code from a run directory, which is treated as data."""

import contextlib
import functools
import json
import sys
from collections.abc import Iterator
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any


class _Guard:
    """This import hook finds no modules itself, but rejects any file inside a run directory."""

    def __init__(self) -> None:
        self._is_run = functools.cache(_is_run)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        spec = PathFinder.find_spec(name, path)
        if spec is None or spec.origin is None:
            return
        file = Path(spec.origin).absolute()
        for folder in filter(self._is_run, (*file.parents, *file.resolve().parents)):
            raise ModuleNotFoundError(
                f"{file} is inside the run directory {folder}, from which no code is run. "
                "If you trust it, move it out.",
                name=name,
            )


@contextlib.contextmanager
def outside_runs() -> Iterator[None]:
    """Blocks imports from any run directory within the context, however Python finds them."""
    guard: Any = _Guard()
    sys.meta_path.insert(sys.meta_path.index(PathFinder), guard)
    try:
        yield
    finally:
        sys.meta_path.remove(guard)


def names_code(request: Any) -> bool:
    """Returns whether building a stored request could import a module.

    Every import path contains a colon, so the function looks for one in all keys and values.
    """
    if isinstance(request, dict):
        request = [*request, *request.values()]
    if isinstance(request, list):
        return any(map(names_code, request))
    return isinstance(request, str) and ":" in request


def _is_run(folder: Path) -> bool:
    try:
        return {"format", "request"} <= dict(json.loads((folder / "run.json").read_bytes())).keys()
    except (OSError, ValueError, TypeError):
        return False
