"""Detects changes to the user's own classes and functions, and collects them for workers."""

import ast
import contextlib
import dataclasses
import enum
import functools
import hashlib
import inspect
import itertools
import json
import symtable
import sys
import sysconfig
import textwrap
from collections.abc import Iterator, Mapping, Set
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

import jax
import numpy as np

from jaxrl.config import registry
from jaxrl.config.experiment import Experiment
from jaxrl.core import Box, Fields, InputError
from jaxrl.core.callables import CallableSpec
from jaxrl.core.noise import is_key
from jaxrl.envs.wrappers.base import layers

_WRITING = ("add", "append", "extend", "setdefault", "update")
_INSTALLED = {Path(sysconfig.get_path(x)) for x in ("stdlib", "purelib", "platlib")}


def sources(experiment: Experiment) -> dict[str, str]:
    """Returns digests of the user's code and of the functions and constants that it refers to.

    A digest ignores comments and formatting. Containers that the code itself fills, such as a cache
    or a log, are left out.
    """
    texts: dict[str, str] = {}
    pending, filled = list(_own(experiment).items()), set[str]()
    while pending:
        name, code = pending.pop()
        if name in texts:
            continue
        if not (inspect.isroutine(code := _unwrapped(code)) or isinstance(code, type | ModuleType)):
            held: list[Any] = []
            with contextlib.suppress(RecursionError):  # The value may contain itself.
                texts[name] = json.dumps(_content(code, held))
            pending += [(str(CallableSpec(x)), x) for x in filter(_own_module, held)]
        elif module := _own_module(code):
            with contextlib.suppress(OSError, TypeError, SyntaxError):  # A REPL keeps no source.
                text, known = textwrap.dedent(inspect.getsource(code)), vars(module)
                texts[name] = _dump(tree := ast.parse(text))
                filled |= {
                    f"{module.__name__}:{x}"
                    for x in _filled(tree)
                    if isinstance(known.get(x), dict | list | set)
                }
                names = _free(symtable.symtable(text, name, "exec")) & known.keys()
                pending += [(f"{module.__name__}:{x}", known[x]) for x in names if x[:2] != "__"]
    return {
        name: digest(text.encode()) for name, text in sorted(texts.items()) if name not in filled
    }


def modules(experiment: Experiment) -> dict[str, bytes]:
    """Returns the user's source files that a worker needs, by relative path.

    These are the modules that define the user's code, and all modules that were imported from the
    same directory. Installed packages are left out.

    Raises:
        InputError: If the code is defined in `__main__` or inside a function.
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
    """Returns the first 12 hexadecimal digits of the SHA-256 hash of `data`."""
    return hashlib.sha256(data).hexdigest()[:12]


def _own_module(code: Any) -> Any:
    """Returns the module of a class, function or module, or None if it belongs to a library."""
    module = inspect.getmodule(code)
    if module is None or module.__name__.partition(".")[0] == "jaxrl":
        return None
    return None if _root(module.__name__) in _INSTALLED else module


def _dump(tree: ast.AST) -> str:
    """Serializes a syntax tree. Unlike `ast.dump`, the format is stable across Python versions."""
    parts: list[Any] = []
    for node in ast.walk(tree):
        values = [x for _, x in ast.iter_fields(node) if isinstance(x, str | bytes | int | float)]
        parts += type(node).__name__, values, len(list(ast.iter_child_nodes(node)))
    return repr(parts)


def _free(scope: symtable.SymbolTable) -> set[str]:
    """Returns the global names that the code in a scope may read."""
    read = (symbol for symbol in scope.get_symbols() if symbol.is_referenced())
    in_class = scope.get_type() == "class"  # In a class, `SIZE = SIZE` reads the global.
    own = {symbol.get_name() for symbol in read if symbol.is_global() or in_class}
    return own.union(*map(_free, scope.get_children()))


def _filled(tree: ast.AST) -> Iterator[str]:
    """Yields the names of the containers that a function mutates."""
    functions = (x for x in ast.walk(tree) if isinstance(x, ast.FunctionDef))
    for node in itertools.chain.from_iterable(map(ast.walk, functions)):
        if isinstance(node, ast.Subscript | ast.Attribute) and isinstance(node.value, ast.Name):
            method = getattr(node, "attr", None)
            if isinstance(node.ctx, ast.Store) or method in _WRITING:
                yield node.value.id


def _unwrapped(code: Any) -> Any:
    return inspect.unwrap(code) if callable(code) else code


def _content(value: Any, held: list[Any]) -> Any:
    """Converts a constant to JSON values, and appends its classes and functions to `held`."""
    if is_key(value):
        value = jax.random.key_data(value)
    if isinstance(value, np.ndarray | np.generic | jax.Array):
        if value.dtype.kind in "biuf":
            return value.tolist()
        value = value.tolist()
    if isinstance(value, int | float | str | None):
        return value
    if isinstance(value, complex | bytes | range):
        return repr(value)
    if isinstance(value, enum.Enum):
        return _content(value.value, held)
    if isinstance(value, Set):
        return sorted((_content(x, held) for x in value), key=json.dumps)
    if isinstance(value, Mapping):
        return _content(list(value.items()), held)
    if isinstance(value, functools.partial):
        return _content([value.func, value.args, value.keywords], held)
    if isinstance(value, tuple | list):
        return [_content(x, held) for x in value]
    if inspect.isroutine(code := _unwrapped(value)) or isinstance(code, type):
        held.append(code)
        return code.__name__
    if dataclasses.is_dataclass(value):
        state = {x.name: getattr(value, x.name, None) for x in dataclasses.fields(value)}
    else:  # Another library's object, such as a logger, may change while the code does not.
        plain = _own_module(type(value)) or isinstance(value, SimpleNamespace | Box)
        state = getattr(value, "__dict__", {}) if plain else {}
    return _content([type(value), state], held)


def _root(module: str) -> Path | None:
    """Returns the directory from which a Python source module was imported."""
    file = Path(getattr(sys.modules.get(module), "__dict__", {}).get("__file__") or "")
    depth = module.count(".") + (file.name == "__init__.py")
    return file.parents[depth] if file.suffix == ".py" and depth < len(file.parents) else None


def _own(experiment: Experiment) -> dict[str, Any]:
    parts = [part for point in experiment.points for part in (point.env, point.agent)]
    classes = {base for x in set(map(type, parts)) for cls in layers(x) for base in cls.__mro__}
    named = {registry.name_of(x): x for x in classes if issubclass(x, Fields) and _own_module(x)}
    for spec in {x for part in parts for x in vars(part).values() if isinstance(x, CallableSpec)}:
        named[str(CallableSpec(spec.target))] = spec.target
    return {name: code for name, code in named.items() if _own_module(code)}
