"""The run directory; docs/runs.md describes its format."""

import contextlib
import dataclasses
import itertools
import json
import logging
import platform
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from typing import Any

import filelock

from jaxrl.core import InputError
from jaxrl.runs import storage
from jaxrl.runs.checkpoints import Checkpoints
from jaxrl.runs.curves_csv import write_curves
from jaxrl.runs.experiment import Experiment
from jaxrl.runs.outline import Outline
from jaxrl.runs.own_code import sources
from jaxrl.runs.recording import INPUTS, Recording, replay
from jaxrl.runs.results import Arrays, Results, under
from jaxrl.runs.run import Run
from jaxrl.runs.summary import FORMAT, unknown_costs

_LOCK = ".jaxrl.lock"

logger = logging.getLogger("jaxrl")


class Directory:
    """`run.json` says what was asked for, and `summary.json` that it is all done."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.checkpoints = Checkpoints(path / "checkpoints")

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
        names = {path.name.removesuffix(storage.UNFINISHED) for path in self.path.glob("*")}
        failed_start = _LOCK in names and names <= {
            _LOCK,
            INPUTS,
            "config.toml",
            "costs.json",
            "run.json",
        }
        if self.path.is_file() or (names and not failed_start):
            raise InputError(f"{self.path} exists and is not an empty folder. Choose another.")

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """The system releases the lock when its process ends, however that happens."""
        lock = filelock.FileLock(self.path / _LOCK, blocking=False)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except filelock.Timeout:
            raise InputError(f"{self.path} is in use by another process.") from None
        except OSError as error:
            raise InputError(f"{self.path} cannot be written to: {error.strerror}.") from None
        try:
            yield
        finally:
            lock.release()

    def begin(self, recording: Recording, outline: Outline, costs: dict[str, Any]) -> None:
        self.check_new()
        for name, content in recording.files.items():
            storage.write(self.path / name, content)
        storage.write(self.path / "config.toml", recording.config())
        self.save_costs(costs)
        plan = {field.name: getattr(outline, field.name) for field in dataclasses.fields(outline)}
        document = {
            "format": FORMAT,
            "versions": versions(),
            "sources": recording.sources,
            "request": recording.document,
            "outline": plan,
        }
        storage.write(self.path / "run.json", json.dumps(document))

    def save_costs(self, costs: dict[str, Any]) -> None:
        storage.write(self.path / "costs.json", json.dumps(costs))

    def save_part(self, batch: str, first: int, arrays: Arrays) -> None:
        storage.write_arrays(self.path / "parts" / f"{batch}.{first}.npz", arrays)

    def finish(self, run: Run) -> None:
        """Can be cut short anywhere and done again."""
        if not (self.path / "summary.json").exists():
            batches = run.members.batches
            arrays = {
                f"{batch}/{name}": x for batch in batches for name, x in batches[batch].items()
            }
            storage.write_arrays(self.path / "results.npz", arrays)
            with storage.writing(self.path / "curves.csv") as file:
                write_curves(run, file)
            recording = Recording(run.experiment)
            for name, best in zip(best_configs(run.summary), run.summary["best"], strict=True):
                if best["mean"] is not None:
                    config = recording.config_of(run.experiment.points[best["point"]])
                    storage.write(self.path / name, config)
            self.save_costs(run.costs)
            storage.write(self.path / "summary.json", json.dumps(run.summary, allow_nan=False))
        self.checkpoints.clear()
        storage.remove(self.path / "parts")

    def read(self, force: bool = False) -> Run:
        """Needs no lock, so it also works while the run goes on.

        Its policies need the user's code, which must be as it was, unless `force` is set.
        """
        document = self.document()
        results, finished = Results(), (self.path / "summary.json").exists()
        if finished:
            try:
                arrays = storage.read_arrays(self.path / "results.npz")
            except (storage.DamageError, FileNotFoundError) as error:
                raise InputError(f"{self.path}: its results cannot be read: {error}") from None
            for batch in dict.fromkeys(name.partition("/")[0] for name in arrays):
                results.add(batch, under(batch, arrays))
        for part in () if finished else sorted(self.path.glob("parts/*.npz")):
            try:
                results.add(part.name.partition(".")[0], storage.read_arrays(part))
            except storage.DamageError as error:
                logger.warning("%s. Its members count as unfinished.", error)
            except FileNotFoundError:  # the run has just finished
                return self.read(force)

        def experiment() -> Experiment:
            replayed = replay(document["request"], self.path)
            now = {} if force else sources(replayed)
            for name, digest in document["sources"].items():
                if now.get(name, digest) != digest:
                    raise InputError(
                        f"{name} has changed since the run began. Restore it, or use --force."
                    )
            return replayed

        costs = self._json("costs.json") if (self.path / "costs.json").exists() else unknown_costs()
        return Run(Outline(**document["outline"]), results, costs, finished, self.path, experiment)

    def document(self) -> dict[str, Any]:
        if not (self.path / "run.json").is_file():
            raise InputError(f"{self.path} is not a run directory: it has no run.json.")
        document = self._json("run.json")
        if document.get("format") != FORMAT:
            raise InputError(
                f"{self.path} has format {document.get('format')}, and this jaxrl reads {FORMAT}. "
                "Upgrade jaxrl."
            )
        return document

    def _json(self, name: str) -> dict[str, Any]:
        try:
            return dict(json.loads((self.path / name).read_bytes()))
        except (OSError, ValueError, TypeError) as error:
            raise InputError(f"{self.path / name} cannot be read: {error}") from None


def best_configs(summary: dict[str, Any]) -> list[str]:
    """The file of each entry of `best`."""
    best = summary["best"]
    return ["best.toml" if len(best) == 1 else f"best-{entry['point']}.toml" for entry in best]


def versions() -> dict[str, str]:
    packages = ("jaxrl", "jax", "jaxlib", "flax", "optax", "numpy", "orbax-checkpoint")
    return {"python": platform.python_version()} | {x: metadata.version(x) for x in packages}
