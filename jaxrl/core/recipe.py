"""A user's own network, optimiser or features, in a form that can be written down."""

import ast
import dataclasses
import functools
import pkgutil
from collections.abc import Mapping
from typing import Any

from jaxrl.core.errors import InputError


@dataclasses.dataclass(frozen=True, repr=False)
class Recipe:
    """A class or a function with some keywords. As text: `optax:adamw(weight_decay=0.01)`."""

    target: Any
    keywords: tuple[tuple[str, Any], ...] = ()

    @classmethod
    def of(cls, given: Any, keywords: Mapping[str, Any] | None = None) -> "Recipe":
        """From text, a `functools.partial`, or the class or function itself."""
        if isinstance(given, Recipe):
            return given
        if isinstance(given, str):
            given, keywords = _parsed(given)
        elif isinstance(given, functools.partial) and not given.args:
            given, keywords = given.func, given.keywords
        pairs = ((x, tuple(y) if isinstance(y, list) else y) for x, y in (keywords or {}).items())
        recipe = cls(given, tuple(sorted(pairs)))
        try:
            hash(recipe)
        except TypeError:
            raise InputError(f"{recipe} should hold only numbers, text and tuples.") from None
        return recipe

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.target(*arguments, **dict(self.keywords), **keywords)

    def __repr__(self) -> str:
        named = self.target if hasattr(self.target, "__qualname__") else type(self.target)
        keywords = ", ".join(f"{name}={value!r}" for name, value in self.keywords)
        return f"{named.__module__}:{named.__qualname__}{f'({keywords})' if keywords else ''}"


def resolve(path: str) -> Any:
    """What stands at an import path such as `my_module:name`."""
    try:
        return pkgutil.resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"{path!r} cannot be imported: {error}") from None


def _parsed(text: str) -> tuple[Any, dict[str, Any]]:
    """The keywords are literals. Nothing in the text is run."""
    path, bracket, rest = text.partition("(")
    try:
        call: Any = ast.parse(f"call({rest if bracket else ')'}", mode="eval").body
        if call.args or ":" not in path or not all(entry.arg for entry in call.keywords):
            raise ValueError
        keywords = {entry.arg: ast.literal_eval(entry.value) for entry in call.keywords}
    except (SyntaxError, ValueError, AttributeError):
        raise InputError(
            f"{text!r} should be an import path with any keywords, as in 'my_module:name(size=8)'."
        ) from None
    return resolve(path.strip()), keywords
