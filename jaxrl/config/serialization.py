"""Serializes an experiment, to store it, to send it to a worker or to write it as a config."""

import contextlib
import io
import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w

from jaxrl.config import registry
from jaxrl.config.experiment import Experiment, Point
from jaxrl.config.inner_agents import is_built_in
from jaxrl.config.user_code import digest, sources
from jaxrl.core import Fields, InputError
from jaxrl.core.callables import CallableSpec
from jaxrl.core.fields import REQUIRED, UNSET, declarations

INPUTS = "inputs"


class SerializedExperiment:
    """A serialized experiment consists of JSON values and the files that they refer to.

    Attributes:
        document: The request, as JSON values.
        files: The content of each file that the document names, by relative path.
        sources: A digest of each piece of user code that the experiment depends on.
    """

    def __init__(self, experiment: Experiment) -> None:
        self._experiment, request = experiment, experiment.request
        self.files: dict[str, bytes] = {}
        self.sources = sources(experiment)
        classes = {
            type(getattr(point, section)): section
            for point in experiment.points
            for section in registry.BUILT_IN
        }
        self._readers = {
            f"{section}.{name}": declared
            for cls, section in classes.items()
            for name, declared in declarations(cls).items()
            if declared.read
        }
        if not all(is_built_in(type(point.agent)) for point in experiment.points):
            # A user's agent may be built on any of them.
            classes |= dict.fromkeys(registry.BUILT_IN["agent"].values(), "agent")
        evaluation = {f"evaluation.{x}": y for x, y in experiment.evaluation.as_dict().items()}
        self.document: dict[str, Any] = {
            "values": self._table(experiment.settings.as_dict() | request.values | evaluation),
            "sweep": {
                key: self._encode(key, x, read=False)
                if isinstance(x, Mapping)
                else [self._encode(key, y) for y in x]
                for key, x in request.sweep.items()
            },
            "points": {name: self._table(changes) for name, changes in request.points.items()},
            "defaults": {registry.name_of(x): self._defaults(y, x) for x, y in classes.items()},
            "data": None,
        }
        if experiment.data is not None:
            np.savez(buffer := io.BytesIO(), **experiment.data.columns())
            self.document["data"] = self._keep("data", ".npz", buffer.getvalue())
        # A point's config also names the files that it uses by default, so those are stored too.
        for key in self._readers:
            section, _, name = key.partition(".")
            contents = (getattr(getattr(point, section), name, None) for point in experiment.points)
            for content in {id(x): x for x in contents if x is not None}.values():
                self._content(key, content)

    def config(self) -> str:
        """Returns the experiment as TOML, including every default that its points share."""
        common = self._fields(self._experiment.points[0])
        for point in self._experiment.points[1:]:
            fields = self._fields(point)
            common = {key: x for key, x in common.items() if fields.get(key, REQUIRED) == x}
        values = self._table(common)
        values |= {key: x for key, x in self.document["values"].items() if x is not None}
        values = {key: x for key, x in values.items() if key not in self.document["sweep"]}
        values["data"] = self.document["data"]
        return _toml(values, {name: self.document[name] for name in ("sweep", "points")})

    def config_of(self, point: Point) -> str:
        """Returns a TOML config that trains one point on other seeds than those that chose it."""
        kept = {
            x: y
            for x, y in self.document["values"].items()
            if x.startswith(("evaluation.", "seed", "curve_points", "check_observations"))
        }
        kept["seed"] = (self._experiment.settings.seed + 1) % 2**32
        return _toml(self._table(self._fields(point)) | kept | {"data": self.document["data"]}, {})

    def _defaults(self, section: str, cls: type) -> dict[str, Any]:
        """Returns a class's defaults, and stores any that is a file or a library's random table."""
        defaults = {name: x.default for name, x in declarations(cls).items()}
        defaults |= self._experiment.request.defaults.get(registry.name_of(cls), {})
        simple = bool | int | float | str | tuple | list | None
        stored = {name: x for name, x in defaults.items() if isinstance(x, simple)}
        for name, declared in declarations(cls).items():
            if declared.read and f"{section}.{name}" not in self._experiment.request.values:
                with contextlib.suppress(InputError):  # No point can have used an invalid default.
                    if hasattr(content := declared.validate(defaults[name]), "as_file"):
                        stored[name] = self._keep(name, *content.as_file())
        return stored

    def _fields(self, point: Point) -> dict[str, Any]:
        unit = self._experiment.unit
        fields = {unit: point.values.get(unit, self._experiment.request.values.get(unit))}
        if unit == "steps":
            fields["num_envs"] = point.plan.num_envs
        for section in registry.BUILT_IN:
            part: Fields = getattr(point, section)
            used = {x: y for x, y in part.as_dict().items() if x not in part.unused()}
            used |= {x: UNSET for x in part.changed() if used.get(x, 0) is None}
            fields |= {f"{section}.{x}": y for x, y in ({"name": type(part)} | used).items()}
        return fields

    def _table(self, values: dict[str, Any]) -> dict[str, Any]:
        return {key: self._encode(key, value) for key, value in values.items()}

    def _encode(self, key: str, value: Any, read: bool = True) -> Any:
        if key.endswith(".name"):
            return registry.name_of(value) if isinstance(value, type) else value
        if read and key in self._readers:
            return self._content(key, self._readers[key].validate(value))
        try:
            return json.loads(json.dumps(value, default=lambda array: array.tolist()))
        except (AttributeError, TypeError):
            raise InputError(
                f"{key}: {value!r} cannot be stored. Use numbers, text or lists."
            ) from None

    def _content(self, key: str, content: Any) -> str | None:
        """Serializes a field reader's output as a file or text that reads back unchanged."""
        if content is None:
            return None
        if hasattr(content, "as_file"):
            return self._keep(key.partition(".")[2], *content.as_file())
        with contextlib.suppress(InputError):
            if self._readers[key].validate(str(content)) == content:
                return str(content)
        fix = (
            "Pass a class or function that is defined at the top level of a module. "
            "A network or an optimizer may have numbers, strings and tuples as keyword arguments."
            if isinstance(content, CallableSpec)
            else "It needs an `as_file` method."
        )
        raise InputError(f"{key}: {content} cannot be stored. {fix}")

    def _keep(self, name: str, suffix: str, data: bytes) -> str:
        path = f"{INPUTS}/{name}-{digest(data)}{suffix}"
        self.files[path] = data
        return path


def resolve_files(document: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Returns a serialized experiment's document with the paths of its files in `folder`."""

    def path_of(value: Any) -> Any:
        if not (isinstance(value, str) and value.startswith(f"{INPUTS}/")):
            return value
        path = folder / value
        if not (path.is_file() and path.stem.endswith(digest(path.read_bytes()))):
            raise InputError(f"{path} is missing or has changed since the run began. Restore it.")
        return path

    return dict(map_values(path_of, document))


def map_values(function: Callable[[Any], Any], value: Any) -> Any:
    """Applies `function` to every leaf of nested dicts and lists, and returns the result."""
    if isinstance(value, dict):
        return {key: map_values(function, entry) for key, entry in value.items()}
    return [map_values(function, x) for x in value] if isinstance(value, list) else function(value)


def _toml(values: dict[str, Any], tables: dict[str, Any]) -> str:
    """Returns TOML text. TOML has no null, so None is omitted, or written as "unset" in a list."""
    document: dict[str, Any] = {}
    for key, value in values.items():
        section, _, name = key.rpartition(".")
        if value is not None:
            (document.setdefault(section, {}) if section else document)[name] = value
    return tomli_w.dumps(
        document
        | map_values(lambda x: UNSET if x is None else x, {x: y for x, y in tables.items() if y})
    )
