"""Keeping Python from importing what came inside a run directory, which is data."""

import contextlib
import functools
import json
import sys
from collections.abc import Iterator
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any


class _Guard:
    """An import hook that finds nothing itself, and refuses a file inside any run directory."""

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
    """Inside, no module is imported from a run directory, however Python comes to find it there."""
    guard: Any = _Guard()
    sys.meta_path.insert(sys.meta_path.index(PathFinder), guard)
    try:
        yield
    finally:
        sys.meta_path.remove(guard)


def names_code(request: Any) -> bool:
    """Whether building a stored request could import anything. Every import path has a colon."""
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
