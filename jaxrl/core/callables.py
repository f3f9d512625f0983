"""References to a user's own network, optimizer or features that can be written in a config."""

import ast
import dataclasses
import functools
import pkgutil
import sys
from collections.abc import Mapping
from typing import Any

from jaxrl.core.errors import InputError


@dataclasses.dataclass(frozen=True, repr=False)
class CallableSpec:
    """A class or a function with keyword arguments, such as `optax:adamw(weight_decay=0.01)`.

    Attributes:
        target: The class or function.
        keywords: Its keyword arguments, as pairs sorted by name.
    """

    target: Any
    keywords: tuple[tuple[str, Any], ...] = ()

    @classmethod
    def of(cls, given: Any, keywords: Mapping[str, Any] | None = None) -> "CallableSpec":
        """Creates a spec from any of the forms that a user may give.

        Args:
            given: An import path with optional keywords, a `functools.partial`, or the class or
                function itself.
            keywords: Keyword arguments, if `given` is the class or function itself.

        Returns:
            A hashable spec.

        Raises:
            InputError: If the path cannot be imported, or a keyword's value is not hashable.
        """
        if isinstance(given, CallableSpec):
            return given
        if isinstance(given, str):
            path, keywords = split_keywords(given)
            if ":" not in path:
                raise InputError(f"{path!r} should be an import path, such as 'optax:rmsprop'.")
            given = resolve(path)
        elif isinstance(given, functools.partial) and not given.args:
            given, keywords = given.func, given.keywords
        pairs = ((x, tuple(y) if isinstance(y, list) else y) for x, y in (keywords or {}).items())
        spec = cls(given, tuple(sorted(pairs)))
        try:
            hash(spec)
        except TypeError:
            raise InputError(f"{spec} should hold only numbers, text and tuples.") from None
        return spec

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        """Calls the target with the stored keywords in addition to these arguments."""
        return self.target(*arguments, **dict(self.keywords), **keywords)

    def __repr__(self) -> str:
        named = self.target if hasattr(self.target, "__qualname__") else type(self.target)
        module, name = named.__module__, named.__qualname__
        package = module.partition(".")[0]
        if "._" in module and getattr(sys.modules.get(package), name, None) is named:
            module = package  # a private module may move
        if name.endswith("<lambda>"):
            name += f" of line {named.__code__.co_firstlineno}"
        keywords = ", ".join(f"{key}={value!r}" for key, value in self.keywords)
        return f"{module}:{name}{f'({keywords})' if keywords else ''}"


def resolve(path: str) -> Any:
    """Imports and returns the object at a path such as `my_module:name`."""
    try:
        return pkgutil.resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        fix = "Resume from the script that defines it, or move it into a module."
        hint = f". {fix}" if path.startswith("__main__:") else ""
        raise InputError(f"{path!r} cannot be imported: {error}{hint}") from None


def split_keywords(text: str) -> tuple[str, dict[str, Any]]:
    """Splits `name(size=8)` into the name and its literal keywords, without running any code."""
    name, bracket, rest = text.partition("(")
    try:
        call: Any = ast.parse(f"call({rest if bracket else ')'}", mode="eval").body
        unnamed = call.args or not all(entry.arg for entry in call.keywords)
        if unnamed or not isinstance(call.func, ast.Name):
            raise ValueError
        return name.strip(), {entry.arg: ast.literal_eval(entry.value) for entry in call.keywords}
    except (SyntaxError, ValueError, TypeError, AttributeError):
        example = f"{name}(size=8)"
        raise InputError(f"{text!r} should have only plain keywords, as in {example}.") from None
