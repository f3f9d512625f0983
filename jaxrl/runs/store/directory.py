"""The run directory; docs/runs.md describes its format."""

import contextlib
import functools
import itertools
import json
import logging
import platform
from importlib import metadata
from pathlib import Path
from typing import Any

from jaxrl.config.experiment import Experiment
from jaxrl.config.import_guard import outside_runs
from jaxrl.config.serialization import INPUTS, SerializedExperiment
from jaxrl.config.user_code import digest, sources
from jaxrl.core import InputError
from jaxrl.runs.results import Arrays, Results, select_group
from jaxrl.runs.run import Run
from jaxrl.runs.spec import RunSpec
from jaxrl.runs.store import files, lock, migrations
from jaxrl.runs.store.checkpoints import Checkpoints
from jaxrl.runs.store.curves_csv import write_curves
from jaxrl.runs.store.migrations import FORMAT
from jaxrl.runs.summary import costs_in, initial_costs

_KEYS = ("format", "versions", "sources", "request", "outline", "digest")
_BEFORE_THE_START = {lock.LOCK, lock.MARKER, INPUTS, "config.toml", "costs.json", "run.json"}

logger = logging.getLogger("jaxrl")


class Directory:
    """A run directory. Its run.json says what was asked for, and results.npz that it is done."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @classmethod
    def claim(cls, path: Path) -> "Directory":
        """Makes the first of `path`, `path-2`, ... that neither exists nor is just being made."""
        for number in itertools.count(1):
            numbered = path if number == 1 else path.with_name(f"{path.name}-{number}")
            try:
                numbered.mkdir(parents=True)
                break
            except OSError as error:
                if not numbered.exists():
                    raise InputError(f"{numbered} cannot be made: {error.strerror}.") from None
        return cls(numbered)

    def check_new(self) -> None:
        """Refuses a place that holds a run, or anything else but the start of one that failed."""
        if (self.path / "run.json").exists():
            raise InputError(
                f"{self.path} holds a run already. Resume it, or choose another folder."
            )
        names = {path.name.removesuffix(files.UNFINISHED) for path in self.path.glob("*")}
        failed_start = names & {lock.LOCK, lock.MARKER} and names <= _BEFORE_THE_START
        if self.path.is_file() or (names and not failed_start):
            raise InputError(f"{self.path} exists and is not an empty folder. Choose another.")

    def begin(self, serialized: SerializedExperiment, spec: RunSpec, costs: dict[str, Any]) -> None:
        """Writes what a new run consists of. run.json comes last, and makes it a run."""
        self.check_new()
        for name, content in serialized.files.items():
            files.write(self.path / name, content)
        files.write(self.path / "config.toml", serialized.config())
        self.save_costs(costs)
        document = {
            "format": FORMAT,
            "versions": versions(),
            "sources": serialized.sources,
            "request": serialized.document,
            "outline": migrations.encode_spec(spec),
        }
        files.write(self.path / "run.json", json.dumps(document | {"digest": _digest(document)}))

    @functools.cached_property
    def document(self) -> dict[str, Any]:
        """The content of run.json."""
        if not (file := self.path / "run.json").is_file():
            raise InputError(f"{self.path} is not a run directory: it has no run.json.")
        try:
            stored = dict(json.loads(file.read_bytes()))
            if stored["format"] in range(1, FORMAT + 1):
                document = migrations.upgrade_document(stored)
                return {key: document[key] for key in _KEYS}
        except (OSError, ValueError, TypeError, KeyError) as error:
            raise InputError(f"{file} cannot be read: {error!r}") from None
        raise InputError(
            f"{self.path} has format {stored['format']}, and this jaxrl reads up to {FORMAT}. "
            "Upgrade jaxrl."
        )

    @property
    def finished(self) -> bool:
        """Whether all members are trained. It raises `InputError` if there is no run."""
        ends = ("results.npz", "summary.json")
        return bool(self.document) and any((self.path / name).exists() for name in ends)

    @functools.cached_property
    def checkpoints(self) -> Checkpoints:
        """The checkpoints of the unfinished cohorts."""
        return Checkpoints(self.path / "checkpoints", self.document["digest"])

    def checkpoint_curves(self) -> list[Arrays]:
        """Returns `point` and each curve, with a row for a member, from each checkpoint."""
        return [*self.checkpoints.curves(), *migrations.orbax_curves(self.path / "checkpoints")]

    def save_costs(self, costs: dict[str, Any]) -> None:
        """Writes the device, the seconds and the compilations so far."""
        files.write(self.path / "costs.json", json.dumps(costs))

    def save_part(self, population: str, members: range, arrays: Arrays, costs: Any) -> None:
        """Saves a cohort's finished members, in place of its checkpoints."""
        file = self.path / "parts" / f"{population}.{members.start}.npz"
        files.write_arrays(file, arrays, self.document["digest"])
        self.save_costs(costs)
        self.checkpoints.discard(population, members)

    def prepare_resume(self, run: Run) -> None:
        """Checks that what is left to train fits what is trained, and upgrades the checkpoints."""
        spec = RunSpec.of(run.experiment)
        keys = {"plans": f"{spec.unit}, num_envs or curve_points"}
        for name in ("plans", "seeds", "confirm_points", "confirm_seeds", "rank_by", "gamma"):
            if getattr(spec, name) != getattr(run.spec, name):
                raise InputError(
                    f"{self.path}/run.json: {keys.get(name, name)} changed since the run began. "
                    "Restore it."
                )
        then = self.document["versions"]
        changed = ", ".join(f"{x} {then[x]}" for x, now in versions().items() if then.get(x) != now)
        if changed:
            logger.warning("The run began with %s, so it may round differently.", changed)
        migrations.upgrade_checkpoints(self.path / "checkpoints", self.checkpoints)

    def is_complete(self, run: Run) -> bool:
        """Returns whether `finish` has nothing left to do."""
        whole = all(costs_in(self._json(name)) for name in ("summary.json", "costs.json"))
        there = (self.path / "curves.csv").exists() and not self._missing_configs(run)
        return run.finished and whole and there and not (self.path / "parts").exists()

    def finish(self, run: Run) -> None:
        """Writes the results, and what follows from them, if missing. It can be done again."""
        if not (file := self.path / "results.npz").exists():
            self.save_costs(run.costs)
            populations = run.members.populations
            arrays = {f"{x}/{name}": y for x in populations for name, y in populations[x].items()}
            files.write_arrays(file, arrays, self.document["digest"])
        if not (self.path / "curves.csv").exists():
            with files.writing(self.path / "curves.csv") as csv:
                write_curves(run, csv)
        self._write_best_configs(run)
        if not costs_in(self._json("costs.json")):
            self.save_costs(run.costs)
        if not costs_in(self._json("summary.json")):
            files.write(self.path / "summary.json", json.dumps(run.summary, allow_nan=False))
        files.remove(self.path / "checkpoints")
        files.remove(self.path / "parts")

    def _missing_configs(self, run: Run) -> dict[str, int]:
        named = zip(best_configs(run.summary), run.summary["best"], strict=True)
        points = {name: best["point"] for name, best in named if best["mean"] is not None}
        return {name: point for name, point in points.items() if not (self.path / name).exists()}

    def _write_best_configs(self, run: Run) -> None:
        if missing := self._missing_configs(run):
            serialized, points = SerializedExperiment(run.experiment), run.experiment.points
            configs = {x: serialized.config_of(points[y]).encode() for x, y in missing.items()}
            for name, content in (serialized.files | configs).items():
                if not (self.path / name).exists():
                    files.write(self.path / name, content)

    def read(self, force: bool = False) -> Run:
        """Reads the run. This takes no lock, so it works during training, and it imports nothing.

        The run's policies need the user's code, which must be as it was, unless `force` is set.
        """
        document = self.document
        if not force and document["format"] > 1 and document["digest"] != _digest(document):
            raise InputError(
                f"{self.path / 'run.json'} has been edited. Restore it: for other steps or fields, "
                "edit a copy of config.toml and train that. If you only renamed a module, "
                "resume, eval and export take --force."
            )
        spec, finished = migrations.decode_spec(document["outline"]), self.finished
        try:
            results = self._results(spec) if finished else self._parts()
        except FileNotFoundError:  # A part is gone, since the run has just finished.
            return self.read(force)
        costs = costs_in(self._json("costs.json")) or costs_in(self._json("summary.json"))
        experiment = functools.partial(self._experiment, force)
        return Run(spec, results, costs or initial_costs(), finished, self.path, experiment)

    def _results(self, spec: RunSpec) -> Results:
        results, file = Results(), self.path / "results.npz"
        try:
            arrays = files.read_arrays(file, self.document["digest"])
        except (files.DamageError, FileNotFoundError) as error:
            raise InputError(f"{self.path}: its results cannot be read: {error}") from None
        for population in dict.fromkeys(name.partition("/")[0] for name in arrays):
            results.add(population, select_group(population, arrays))
        # A run without a digest can only be told by its shapes and its summary.
        summary = {} if self.document["digest"] else self._json("summary.json")
        if not spec.describes(results, summary.get("points", [])):
            raise InputError(f"{file} does not fit {self.path / 'run.json'}. Is it another run's?")
        return results

    def _parts(self) -> Results:
        results = Results()
        for part in sorted(self.path.glob("parts/*.npz")):
            try:
                arrays = files.read_arrays(part, self.document["digest"])
                results.add(part.name.partition(".")[0], arrays)
            except files.DamageError as error:
                logger.warning("%s. Its members count as unfinished.", error)
        return results

    @outside_runs()
    def _experiment(self, force: bool) -> Experiment:
        experiment = Experiment(migrations.decode_request(self.document, self.path))
        now = {} if force else sources(experiment)
        for name, then in self.document["sources"].items():
            if now.get(name, then) != then:
                raise InputError(
                    f"{name} has changed since the run began. Restore it, or use --force."
                )
        return experiment

    def _json(self, name: str) -> dict[str, Any]:
        """Reads a file that can be made again, which counts as empty if missing or damaged."""
        with contextlib.suppress(OSError, ValueError, TypeError):
            return dict(json.loads((self.path / name).read_bytes()))
        return {}


def best_configs(summary: dict[str, Any]) -> list[str]:
    """Returns the name of the config file of each entry of the summary's `best`."""
    best = summary["best"]
    return ["best.toml" if len(best) == 1 else f"best-{entry['point']}.toml" for entry in best]


def versions() -> dict[str, str]:
    """Returns the versions of Python and of the packages that results depend on."""
    packages = ("jaxrl", "jax", "jaxlib", "flax", "optax", "numpy")
    return {"python": platform.python_version()} | {x: metadata.version(x) for x in packages}


def _digest(document: dict[str, Any]) -> str:
    return digest(json.dumps({x: y for x, y in document.items() if x != "digest"}).encode())
