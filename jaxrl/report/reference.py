"""Generates tables from the field declarations, for `jaxrl list` and docs/fields.md.

`python -m jaxrl.report.reference` prints that page.
"""

import inspect
import re
import typing
from collections.abc import Iterable, Mapping
from typing import Any

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from jaxrl.components.layers import Convolutions
from jaxrl.config import registry
from jaxrl.config.settings import FitSettings, Settings
from jaxrl.core import Agent, Fields, InputError
from jaxrl.core.errors import suggest
from jaxrl.core.fields import REQUIRED, UNSET, Declaration, declarations
from jaxrl.engine import Evaluation
from jaxrl.envs import WRAPPERS
from jaxrl.planning import Solver
from jaxrl.report import numbers

_HEADINGS = ("Field", "Default", "Values", "Meaning")
_STATIC = "A field marked * is static: each of its values needs a separate compilation."
_UNSET = "A default of unset is None in Python. The field's description explains its effect."
_DOCSTRING_SECTION = re.compile(
    r"^(?:Args|Attributes|Examples?|Raises|References?):$", re.MULTILINE
)
_RUN_SETTINGS = {
    "settings": Settings,
    "evaluation": Evaluation,
    "solve": Solver,
    "fit": FitSettings,
}
_GROUPS: dict[str, Mapping[str, type]] = {
    "Run settings": _RUN_SETTINGS,
    "Environments": registry.BUILT_IN["env"],
    "Wrappers": WRAPPERS,
    "Agents": registry.BUILT_IN["agent"],
}


def render_index() -> Group:
    """Returns the output of `jaxrl list`: every built-in name, with a one-line description."""
    groups = {
        title: {name: _describe(cls).splitlines()[0] for name, cls in classes.items()}
        for title, classes in _GROUPS.items()
    }
    groups["Presets"] = {
        name: file.read_text(encoding="utf-8").splitlines()[0].removeprefix("# ")
        for name, file in registry.presets().items()
    }
    parts: list[RenderableType] = []
    for title, entries in groups.items():
        parts += [_table((title, ""), entries.items()), Text()]
    return Group(*parts, Text("`jaxrl list NAME` shows an entry's fields, or a preset's config."))


def render_entry(name: str) -> RenderableType:
    """Returns the output of `jaxrl list NAME`: a class's fields, or the text of a preset.

    Args:
        name: A built-in name, a preset, or any environment or agent name that a config accepts.

    Raises:
        InputError: If the name is unknown.
    """
    classes, presets = _classes(), registry.presets()
    if (key := registry.canonical(name)) in presets:
        return Text(presets[key].read_text(encoding="utf-8").rstrip())
    if "+" in name or name.startswith(("gymnasium:", "gymnax:")):
        classes[key] = registry.find("env", name)
    elif ":" in name:
        classes[key] = registry.imported(name, Fields)
    if key not in classes:
        raise InputError(f"{name!r} is unknown. {suggest(name, [*classes, *presets])}")
    rows = _rows(classes[key])
    parts: list[RenderableType] = [Text(_describe(classes[key]))]
    if defaults := _rollout_defaults(classes[key]):
        parts += [Text(), Text(defaults)]
    if rows:
        parts += [Text(), _table(_HEADINGS, rows)]
    if any(row[0].endswith("*") for row in rows):
        parts += [Text(), Text(_STATIC)]
    if any(row[1] == UNSET for row in rows):
        parts += [Text(_UNSET)]
    return Group(*parts)


def markdown() -> str:
    """Returns the text of docs/fields.md."""
    lines = [
        "# Fields and defaults",
        "",
        "This page lists every [field](glossary.md#field) with its default value. `make docs`",
        "generates it from the declarations, and `jaxrl list NAME` prints the same information.",
        "A [preset](glossary.md#preset) can override these defaults.",
        "",
        f"- {_STATIC.replace('*', '`*`')}",
        f"- {_UNSET.replace('unset', '`unset`')}",
    ]
    for title, classes in _GROUPS.items():
        lines += ["", f"## {title}"]
        for name, cls in classes.items():
            lines += ["", f"### {name}", "", _describe(cls)]
            if defaults := _rollout_defaults(cls):
                lines += ["", defaults]
            if rows := _rows(cls):
                cells = [(f"`{field}`", f"`{default}`", *rest) for field, default, *rest in rows]
                table = [_HEADINGS, ["---"] * len(_HEADINGS), *cells]
                lines += ["", *(f"| {' | '.join(row)} |" for row in table)]
    return "\n".join(lines)


def _classes() -> dict[str, Any]:
    return {name: cls for classes in _GROUPS.values() for name, cls in classes.items()}


def _describe(cls: type) -> str:
    """Returns the prose of a docstring, without the sections meant for the API reference."""
    return _DOCSTRING_SECTION.split(inspect.cleandoc(cls.__doc__ or ""))[0].rstrip()


def _rollout_defaults(cls: type) -> str:
    """Describes an agent's default rollout, whose `num_envs` is not among the agent's fields."""
    if not issubclass(cls, Agent) or inspect.isabstract(cls):
        return ""
    try:
        agent = cls()
    except InputError:  # a custom agent with a required field has no default instance
        return ""
    text = f"With this agent, `num_envs` defaults to {agent.default_num_envs}"
    if "rollout_length" not in declarations(cls):
        text += f", and `rollout_length` is fixed at {agent.rollout_length}"
    return text + "."


def _rows(cls: type) -> list[tuple[str, str, str, str]]:
    marked = cls not in _RUN_SETTINGS.values()
    return [
        (
            field.name + "*" * (marked and field.static),
            "required" if field.default is REQUIRED else numbers.setting(field.default),
            _values(field),
            field.help,
        )
        for field in declarations(cls).values()
        if not (cls in WRAPPERS.values() and field.name == "time_limit")
    ]


def _values(field: Declaration) -> str:
    if field.type is type(None):
        return UNSET
    if field.choices or field.read:
        return field.range or "text"
    if field.type == Convolutions | None:
        return f"list of [int, int, int] {field.range}"
    kind = str(field.type) if typing.get_args(field.type) else field.type.__name__
    kind = kind.removesuffix(" | None").replace("tuple[", "list of ").replace(", ...]", "")
    return f"{kind.replace('NoneType', 'none').replace('|', 'or')} {field.range}".strip()


def _table(headings: Iterable[str], rows: Iterable[Iterable[str]]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, heading in enumerate(headings):
        table.add_column(heading, no_wrap=index == 0, overflow="fold")
    for row in rows:
        table.add_row(*map(Text, row))
    return table


if __name__ == "__main__":
    print(markdown())
