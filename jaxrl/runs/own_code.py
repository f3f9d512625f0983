"""The user's own classes and functions in a run: telling if they changed, and taking them along."""

import ast
import contextlib
import hashlib
import inspect
import sys
import sysconfig
import textwrap
from pathlib import Path
from typing import Any

from jaxrl.core import Fields, InputError
from jaxrl.core.recipe import Recipe
from jaxrl.envs.wrapper import layers
from jaxrl.runs import registry
from jaxrl.runs.experiment import Experiment


def sources(experiment: Experiment) -> dict[str, str]:
    """A digest of each one's code. Comments and layout do not count."""
    digests = {}
    for name, code in _own(experiment).items():
        with contextlib.suppress(OSError, TypeError, SyntaxError):  # typed at a prompt
            text = ast.unparse(ast.parse(textwrap.dedent(inspect.getsource(code))))
            digests[name] = digest(text.encode())
    return digests


def modules(experiment: Experiment) -> dict[str, bytes]:
    """The files that another machine needs, by relative path, unless they are installed.

    Those are the modules that define the code, and all that were imported from the same folder.
    """
    roots = set()
    for name, code in _own(experiment).items():
        if code.__module__ == "__main__" or "<locals>" in name:
            raise InputError(f"A worker cannot import {name}. Define it at the top of a module.")
        roots.add(_root(code.__module__))
    roots -= {None, Path(sysconfig.get_path("purelib")), Path(sysconfig.get_path("platlib"))}
    files = {}
    for name in list(sys.modules) if roots else ():
        if name.partition(".")[0] not in ("jaxrl", "__main__") and (root := _root(name)) in roots:
            file = Path(inspect.getfile(sys.modules[name]))
            files[file.relative_to(str(root)).as_posix()] = file.read_bytes()
    return files


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:12]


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
    libraries = "jaxrl", "optax", "flax"
    return {x: y for x, y in named.items() if y.__module__.partition(".")[0] not in libraries}
