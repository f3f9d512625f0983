"""The user's own classes and functions in a run: telling if they changed, and taking them along."""

import ast
import contextlib
import hashlib
import inspect
import json
import sys
import sysconfig
import textwrap
from pathlib import Path
from typing import Any

import numpy as np

from jaxrl.core import Fields, InputError
from jaxrl.core.recipe import Recipe
from jaxrl.envs.wrapper import layers
from jaxrl.runs import registry
from jaxrl.runs.experiment import Experiment

_INSTALLED = {Path(sysconfig.get_path(x)) for x in ("stdlib", "purelib", "platlib")}


def sources(experiment: Experiment) -> dict[str, str]:
    """A digest of each one's code, and of the user's helpers and constants that this names.

    Comments and layout do not count.
    """
    texts: dict[str, str] = {}
    waiting = list(_own(experiment).items())
    while waiting:
        name, code = waiting.pop()
        if name in texts:
            continue
        if isinstance(code, int | float | str | tuple | np.ndarray):
            with contextlib.suppress(TypeError, AttributeError):  # it holds other objects
                texts[name] = json.dumps(code, default=lambda array: array.tolist())
        elif module := _own_module(code := inspect.unwrap(code)):
            with contextlib.suppress(OSError, TypeError, SyntaxError):  # typed at a prompt
                tree = ast.parse(textwrap.dedent(inspect.getsource(code)))
                texts[name], known = _outline(tree), vars(module)
                waiting += [(f"{module.__name__}:{x}", known[x]) for x in _free(tree) & set(known)]
    return {name: digest(text.encode()) for name, text in sorted(texts.items())}


def modules(experiment: Experiment) -> dict[str, bytes]:
    """The files that another machine needs, by relative path, unless they are installed.

    Those are the modules that define the code, and all that were imported from the same folder.
    """
    roots = set()
    for name, code in _own(experiment).items():
        if code.__module__ == "__main__" or "<locals>" in name:
            raise InputError(f"A worker cannot import {name}. Define it at the top of a module.")
        roots.add(_root(code.__module__))
    roots -= {None, *_INSTALLED}
    files = {}
    for name in list(sys.modules) if roots else ():
        if name.partition(".")[0] not in ("jaxrl", "__main__") and (root := _root(name)) in roots:
            file = Path(inspect.getfile(sys.modules[name]))
            files[file.relative_to(str(root)).as_posix()] = file.read_bytes()
    return files


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:12]


def _own_module(code: Any) -> Any:
    """The module that defines a class, a function or itself, unless that is a library's."""
    module = inspect.getmodule(code)
    if module is None or module.__name__.partition(".")[0] == "jaxrl":
        return None
    return None if _root(module.__name__) in _INSTALLED else module


def _outline(tree: ast.AST) -> str:
    """Like `ast.dump`, whose own form changes with the version of Python."""
    parts: list[Any] = []
    for node in ast.walk(tree):
        values = [x for _, x in ast.iter_fields(node) if isinstance(x, str | bytes | int | float)]
        parts += type(node).__name__, values, len(list(ast.iter_child_nodes(node)))
    return repr(parts)


def _free(tree: ast.AST) -> set[str]:
    """The names that some code reads and does not bind itself."""
    nodes = list(ast.walk(tree))
    names = [x for x in nodes if isinstance(x, ast.Name)]
    bound = {x.id for x in names if isinstance(x.ctx, ast.Store)}
    return {x.id for x in names} - bound - {x.arg for x in nodes if isinstance(x, ast.arg)}


def _root(module: str) -> Path | None:
    """The folder that a module of Python source was imported from."""
    file = Path(getattr(sys.modules.get(module), "__dict__", {}).get("__file__") or "")
    depth = module.count(".") + (file.name == "__init__.py")
    return file.parents[depth] if file.suffix == ".py" and depth < len(file.parents) else None


def _own(experiment: Experiment) -> dict[str, Any]:
    parts = [part for point in experiment.points for part in (point.env, point.agent)]
    classes = {base for x in set(map(type, parts)) for cls in layers(x) for base in cls.__mro__}
    named = {registry.name_of(cls): cls for cls in classes if issubclass(cls, Fields)}
    for recipe in {x for part in parts for x in vars(part).values() if isinstance(x, Recipe)}:
        named[str(Recipe(recipe.target))] = recipe.target
    return {name: code for name, code in named.items() if _own_module(code)}
