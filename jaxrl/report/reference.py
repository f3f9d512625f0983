"""Tables made from the field declarations, for `jaxrl list` and docs/fields.md.

`python -m jaxrl.report.reference` prints that page.
"""

import inspect
import typing
from collections.abc import Iterable
from typing import Any

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from jaxrl.agents.networks import Convolutions
from jaxrl.config import registry
from jaxrl.config.settings import FitSettings, Settings
from jaxrl.core import Fields, InputError
from jaxrl.core.errors import suggest
from jaxrl.core.fields import REQUIRED, Declaration, declarations
from jaxrl.engine import Evaluation
from jaxrl.envs import WRAPPERS
from jaxrl.planning import Solver
from jaxrl.report import numbers

_HEADINGS = ("field", "default", "values", "meaning")
_STATIC = "* static: each value needs a compiled program of its own."
_RUN_SETTINGS = {
    "settings": Settings,
    "evaluation": Evaluation,
    "solve": Solver,
    "fit": FitSettings,
}


def render_index() -> Group:
    """Everything that has a name, with a line about each."""
    groups = {
        title: {name: _describe(cls).splitlines()[0] for name, cls in classes.items()}
        for title, classes in (
            ("environments", registry.BUILT_IN["env"]),
            ("wrappers", WRAPPERS),
            ("agents", registry.BUILT_IN["agent"]),
            ("run", _RUN_SETTINGS),
        )
    }
    groups["presets"] = {
        name: file.read_text(encoding="utf-8").splitlines()[0].removeprefix("# ")
        for name, file in registry.presets().items()
    }
    parts: list[RenderableType] = []
    for title, entries in groups.items():
        parts += [_table((title, ""), entries.items()), Text()]
    return Group(*parts, Text("`jaxrl list NAME` shows the fields of one, or a preset's config."))


def render_entry(name: str) -> RenderableType:
    """The fields of an environment or an agent, or the text of a preset."""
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
    if rows:
        parts += [Text(), _table(_HEADINGS, rows)]
    if any(row[0].endswith("*") for row in rows):
        parts += [Text(), Text(_STATIC)]
    return Group(*parts)


def markdown() -> str:
    """The reference page of all fields."""
    lines = [
        "# Fields",
        "",
        "Made from the declarations by `make docs`. `jaxrl list NAME` shows the same.",
        "",
        f"\\{_STATIC}",
    ]
    for name, cls in _classes().items():
        lines += ["", f"## {name}", "", _describe(cls)]
        if rows := _rows(cls):
            cells = [(f"`{field}`", f"`{default}`", *rest) for field, default, *rest in rows]
            table = [_HEADINGS, ["---"] * len(_HEADINGS), *cells]
            lines += ["", *(f"| {' | '.join(row)} |" for row in table)]
    return "\n".join(lines)


def _classes() -> dict[str, Any]:
    return _RUN_SETTINGS | registry.BUILT_IN["env"] | WRAPPERS | registry.BUILT_IN["agent"]


def _describe(cls: type) -> str:
    return inspect.cleandoc(cls.__doc__ or "")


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
