"""Frozen, validated pytree dataclasses whose fields are each declared once."""

import contextlib
import contextvars
import dataclasses
import functools
import re
import types
import typing
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar, dataclass_transform

import jax
import numpy as np
import pydantic

from jaxrl.core.errors import FieldError, InputError, UnusedFieldError, suggest

REQUIRED: Any = dataclasses.MISSING
UNSET = "unset"  # how a config, which has no null, writes None
INT32_MAX = 2**31 - 1

_COMPARISONS = {"gt": ">", "ge": ">=", "lt": "<", "le": "<="}

_OTHER_DEFAULTS = contextvars.ContextVar[Callable[[type], Mapping[str, Any]]]("other_defaults")

Other = TypeVar("Other", bound="Fields")


class PointedThousands(float):
    """A number that was typed like 20.000, which to many means 20000."""

    PATTERN = re.compile(r"\s*[-+]?[1-9]\d{0,2}\.\d{3}\s*")

    @classmethod
    def parse(cls, text: str) -> float:
        """Parses a float, as an instance of this class if it is written in that ambiguous way."""
        return cls(text) if cls.PATTERN.fullmatch(text) else float(text)


def field(
    default: Any = REQUIRED,
    *,
    help: str | None = None,
    static: bool | None = None,
    read: Callable[[Any, Path], Any] | None = None,
    only_if: Mapping[str, Any] | None = None,
    gt: float | None = None,
    ge: float | None = None,
    lt: float | None = None,
    le: float | None = None,
) -> Any:
    """Declares a field of an environment or an agent.

    A subclass that redeclares an inherited field keeps whatever it leaves out.

    Args:
        default: The value when none is given. Without a default the field is required.
        help: One line for `jaxrl list` and the reference.
        static: Whether a change needs another compiled program. By default floats and tuples of
            floats are traced pytree leaves, and everything else is static.
        read: For a field that may name a file or code. It takes what was given and the folder that
            paths are relative to, and returns the content or raises `InputError`. It must pass
            content through unchanged. To be stored in a run directory, the content needs
            `as_file()`, which returns a suffix and bytes, or a `str` that reads as the same.
        only_if: For each field that switches this one on, the value that it must have, or a
            predicate on it. Changing a field that is off in all points of a run is an error.
        gt: An exclusive lower bound. The bounds of a tuple hold for each element.
        ge: An inclusive lower bound.
        lt: An exclusive upper bound.
        le: An inclusive upper bound.
    """
    limits = zip(_COMPARISONS, (gt, ge, lt, le), strict=True)
    bounds = {kind: x for kind, x in limits if x is not None} or None
    given: dict[str, Any] = {"help": help, "static": static, "read": read}
    given |= {"only_if": only_if, "bounds": bounds}
    metadata = {name: value for name, value in given.items() if value is not None}
    return dataclasses.field(default=default, metadata=metadata)


@dataclasses.dataclass(frozen=True)
class Declaration:
    """The type of one field, and the arguments that `field` was given for it."""

    name: str
    type: Any
    default: Any
    static: bool
    help: str = ""
    read: Callable[[Any, Path], Any] | None = None
    only_if: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    bounds: Mapping[str, float] = dataclasses.field(default_factory=dict)

    @property
    def choices(self) -> tuple[str, ...]:
        """The values that a `Literal` field may take; empty for other fields."""
        literals = (part for part in _parts(self.type) if typing.get_origin(part) is Literal)
        return tuple(choice for literal in literals for choice in typing.get_args(literal))

    @property
    def whole(self) -> bool:
        """Whether it takes whole numbers only."""
        return int in _parts(self.type) and float not in _parts(self.type)

    @property
    def range(self) -> str:
        """The valid values in words, such as `>= 0, <= 1`."""
        limits = [f"{_COMPARISONS[kind]} {bound}" for kind, bound in self.bounds.items()]
        return ", ".join(self.choices or limits)

    def validate(self, value: Any, folder: Path = Path()) -> Any:
        """Returns `value` as the declared type, or raises `FieldError`. Tracers pass unchecked."""
        if value is REQUIRED:
            raise FieldError(self.name, f"is required. {self.help}")
        if _is_traced(value):
            if self.static:
                raise FieldError(self.name, "is static, so it cannot be traced by jit or vmap.")
            return value
        if isinstance(value, str) and value == UNSET and type(None) in _parts(self.type):
            value = None
        if self.read:
            try:
                return self.read(value, folder)
            except InputError as error:
                raise FieldError(self.name, str(error)) from None
        if {jax.Array, np.ndarray} & set(_parts(self.type)):
            raise FieldError(self.name, "is declared as an array. Declare it as tuple[float, ...].")
        if isinstance(value, jax.Array | np.ndarray | np.generic):
            value = value.tolist()
        if isinstance(value, bool) and not {bool, Any} & set(_parts(self.type)):
            raise FieldError(self.name, f"{value!r} is not valid. This field is not a switch.")
        for entry in value if isinstance(value, list | tuple) else [value]:
            typed = isinstance(entry, str) and PointedThousands.PATTERN.fullmatch(entry)
            if (typed or isinstance(entry, PointedThousands)) and self.whole:
                text = f"{float(entry):.3f}"
                raise FieldError(
                    self.name,
                    f"{text} has two readings. Write {text.replace('.', '_')}, if so meant.",
                )
        try:
            return self._adapter.validate_python(value)
        except pydantic.ValidationError as error:
            raise FieldError(self.name, self._explain(value, error)) from None

    def _explain(self, value: Any, error: pydantic.ValidationError) -> str:
        first = error.errors()[0]
        if self.choices:
            fix = suggest(value, self.choices)
        elif first["type"] == "tuple_type":
            fix = f"It should be a list, such as [{value}]."
        else:
            fix = first["msg"].replace("Input", "Each entry" if first["loc"] else "It", 1) + "."
        return f"{value!r} is not valid. {fix}"

    @functools.cached_property
    def _adapter(self) -> pydantic.TypeAdapter[Any]:
        config = pydantic.ConfigDict(
            allow_inf_nan=False, coerce_numbers_to_str=True, arbitrary_types_allowed=True
        )
        return pydantic.TypeAdapter(_bounded(self.type, self.bounds), config=config)


@dataclass_transform(frozen_default=True, kw_only_default=True)
class Fields:
    """The base class of environments and agents.

    A subclass is a frozen dataclass and a pytree. It declares its fields with `field`, takes them
    as keyword arguments, and raises `FieldError` for one that is unknown or invalid.
    """

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "__init__" in vars(cls):
            raise InputError(
                f"{cls.__name__} should declare fields with jaxrl.field, not __init__."
            )
        dataclasses.dataclass(frozen=True, kw_only=True, init=False)(cls)
        jax.tree_util.register_pytree_with_keys(cls, _flatten, _unflattener(cls))

    def __init__(self, **values: Any) -> None:
        declared = declarations(type(self))
        for name in values:
            if name not in declared:
                raise FieldError(name, f"unknown key. {suggest(name, declared)}")
        defaults = _OTHER_DEFAULTS.get(lambda _: {})(type(self))
        for name, declaration in declared.items():
            value = declaration.validate(values.get(name, defaults.get(name, declaration.default)))
            object.__setattr__(self, name, value)
        object.__setattr__(self, "_given", frozenset(values))
        if not _is_traced(list(values.values())):
            self.validate()

    @classmethod
    def restored(cls, **values: Any) -> Self:
        """Returns an instance whose fields are each validated, but not against each other."""
        declared = declarations(cls).items()
        return cls.unchecked(
            {name: x.validate(values.get(name, x.default)) for name, x in declared}
        )

    @classmethod
    def unchecked(cls, values: Mapping[str, Any]) -> Self:
        """Returns an instance that takes its fields from `values` without any validation."""
        instance = object.__new__(cls)
        for name in declarations(cls):
            object.__setattr__(instance, name, values[name])
        return instance

    def validate(self) -> None:
        """Override to check fields against each other; raise `FieldError` on a conflict."""

    def unused(self) -> dict[str, str]:
        """Returns the fields that have no effect, each with the field that switches it off."""
        values, unused = self.as_dict(), dict[str, str]()
        for name, declaration in declarations(type(self)).items():
            for switch, wanted in declaration.only_if.items():
                if not _is_on(values[switch], wanted):
                    unused.setdefault(name, switch)
        return unused

    def changed(self) -> list[str]:
        """Returns the names of the fields that are known to differ from their defaults."""
        values = {name: x for name, x in self.as_dict().items() if not _is_traced(x)}
        declared = declarations(type(self))
        return [name for name, x in values.items() if not np.array_equal(x, declared[name].default)]

    def given(self) -> list[str]:
        """Returns the names of the fields that were set, even if to their defaults."""
        named, changed = vars(self).get("_given", ()), self.changed()
        values = self.as_dict().items()
        return [name for name, x in values if name in changed or (name in named and x is not None)]

    def as_dict(self) -> dict[str, Any]:
        """Returns the value of every field, by name."""
        return {name: getattr(self, name) for name in declarations(type(self))}

    def replace(self, **changes: Any) -> Self:
        """Returns a validated copy with the fields in `changes` changed."""
        return self.recast(type(self), **changes)

    def recast(self, cls: type[Other], /, **changes: Any) -> Other:
        """Returns an instance of `cls` with these fields, which it must have, and `changes`."""
        copy = cls(**self.as_dict() | changes)
        object.__setattr__(copy, "_given", frozenset({*vars(self).get("_given", ()), *changes}))
        return copy


def subclass(name: str, base: type, fields: Mapping[str, tuple[Any, Any]], **namespace: Any) -> Any:
    """Creates a subclass of `base` at run time, with `fields` as pairs of a type and a `field`."""
    namespace |= {key: declared for key, (_, declared) in fields.items()}
    annotations = {key: kind for key, (kind, _) in fields.items()}
    return type(name, (base,), namespace | {"__annotations__": annotations, "__module__": __name__})


@contextlib.contextmanager
def other_defaults(defaults_of: Callable[[type], Mapping[str, Any]]) -> Iterator[None]:
    """Makes the instances that the enclosed code creates take their defaults from a function."""
    token = _OTHER_DEFAULTS.set(defaults_of)
    try:
        yield
    finally:
        _OTHER_DEFAULTS.reset(token)


def check_used(settings: Sequence[Fields]) -> None:
    """Raises `UnusedFieldError` for a field that was set and has no effect in any of `settings`."""
    switches = [each.unused() for each in settings]
    pairs = list(zip(settings, switches, strict=True))
    used = {name for each, unused in pairs for name in each.as_dict().keys() - unused.keys()}
    for each, unused in pairs:
        for name in unused.keys() - used:
            if name in each.changed():
                raise UnusedFieldError(name, unused[name], getattr(each, unused[name]))


def declarations(cls: type) -> dict[str, Declaration]:
    """Returns the declarations of the fields of a `Fields` subclass, by name."""
    return _declarations(cls)


@functools.cache
def _declarations(cls: type) -> dict[str, Declaration]:
    hints = typing.get_type_hints(cls)
    declared = {}
    for name in (entry.name for entry in dataclasses.fields(cls)):
        metadata: dict[str, Any] = {"static": float not in _parts(hints[name])}
        for base in reversed(cls.__mro__):
            if inherited := vars(base).get("__dataclass_fields__", {}).get(name):
                metadata |= inherited.metadata
        declared[name] = Declaration(name, hints[name], getattr(cls, name, REQUIRED), **metadata)
    return declared


def _is_on(switch: Any, wanted: Any) -> bool:
    if isinstance(switch, jax.Array | np.ndarray):  # traced or stacked, so it may be anything
        return True
    return bool(wanted(switch) if callable(wanted) else switch == wanted)


def _flatten(instance: Fields) -> tuple[list[tuple[Any, Any]], tuple[Any, ...]]:
    leaves, statics = [], []
    for name, declaration in declarations(type(instance)).items():
        value = getattr(instance, name)
        if declaration.static:
            statics.append(value)
        else:
            # A tuple of numbers is one array, not a leaf for each number.
            numbers = isinstance(value, tuple) and not _is_traced(value)
            leaves.append((jax.tree_util.GetAttrKey(name), np.array(value) if numbers else value))
    return leaves, tuple(statics)


def _unflattener(cls: type[Fields]) -> Callable[[Any, Any], Any]:
    def unflatten(statics: Any, leaves: Any) -> Any:
        # JAX unflattens with batched arrays and placeholders, so this must not validate.
        statics, leaves = iter(statics), iter(leaves)
        declared = declarations(cls).items()
        return cls.unchecked({x: next(statics if y.static else leaves) for x, y in declared})

    return unflatten


def _is_traced(value: Any) -> bool:
    if isinstance(value, tuple | list):
        return any(map(_is_traced, value))
    return isinstance(value, jax.core.Tracer)


def _is_compound(annotation: Any) -> bool:
    return typing.get_origin(annotation) in (tuple, typing.Union, types.UnionType)


def _parts(annotation: Any) -> list[Any]:
    """The plain types inside the unions and tuples of an annotation."""
    if _is_compound(annotation):
        return [part for argument in typing.get_args(annotation) for part in _parts(argument)]
    return [annotation]


def _bounded(annotation: Any, bounds: Mapping[str, Any]) -> Any:
    """The annotation with `bounds` on each number inside it."""
    if _is_compound(annotation):
        container: Any = tuple if typing.get_origin(annotation) is tuple else typing.Union
        return container[tuple(_bounded(part, bounds) for part in typing.get_args(annotation))]
    if annotation in (int, float):
        return Annotated[annotation, pydantic.Field(**bounds)]
    return annotation
