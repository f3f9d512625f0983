"""Checkpoints of the cohort under way, with checksums, since Orbax misses a flipped bit."""

import hashlib
import json
import logging
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxrl.runs import storage
from jaxrl.runs.results import Arrays

KEPT = 2

logger = logging.getLogger("jaxrl")


class Checkpoint(NamedTuple):
    batch: str
    members: range  # within the batch
    state: Arrays


class Checkpoints:
    """Numbered folders, each with `state/`, `about.json`, `curves.npz` and `checksums.json`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def save(self, checkpoint: Checkpoint, curves: Arrays) -> None:
        """`curves` are those so far, for a report on the unfinished run."""
        older = self._newest_first()
        number = int(older[0].name) + 1 if older else 0
        with storage.replacing(self._folder / f"{number:06}") as folder:
            folder.mkdir()
            # Orbax takes neither empty arrays nor every character in a name.
            arrays = {str(i): x for i, x in enumerate(checkpoint.state.values()) if x.size}
            try:
                with _checkpointer() as orbax:
                    orbax.save(folder.resolve() / "state", arrays)
            except ValueError as error:  # how its storage layer reports a failed write
                raise OSError(str(error).partition(" [")[0]) from error
            members = checkpoint.members.start, checkpoint.members.stop
            about = {"batch": checkpoint.batch, "members": members, "names": list(checkpoint.state)}
            (folder / "about.json").write_text(json.dumps(about))
            storage.write_arrays(folder / "curves.npz", curves)
            (folder / "checksums.json").write_text(json.dumps(_checksums(folder)))
        for folder in older[KEPT - 1 :]:
            self._discard(folder)

    def latest(self) -> Checkpoint | None:
        """The newest one that is whole. Those that are not are named and discarded."""
        for folder in self._newest_first():
            if damaged := _damaged_file(folder):
                logger.warning(
                    "The checkpoint %s is damaged (%s), so training goes on from what was saved "
                    "before it.",
                    folder,
                    damaged,
                )
                self._discard(folder)
                continue
            about = json.loads((folder / "about.json").read_text())
            with _checkpointer() as orbax:
                arrays = orbax.restore(folder.resolve() / "state")
            state = {
                name: np.asarray(arrays[str(i)])
                for i, name in enumerate(about["names"])
                if str(i) in arrays
            }
            return Checkpoint(about["batch"], range(*about["members"]), state)
        return None

    def curves(self) -> Arrays:
        """Those of the newest one, or nothing. Another process may be replacing it."""
        for folder in self._newest_first():
            try:
                return storage.read_arrays(folder / "curves.npz")
            except (FileNotFoundError, storage.DamageError):
                continue
        return {}

    def clear(self) -> None:
        for folder in reversed(self._newest_first()):
            self._discard(folder)
        storage.remove(self._folder)

    def _newest_first(self) -> list[Path]:
        folders = [path for path in self._folder.glob("*") if path.name.isdecimal()]
        return sorted(folders, key=lambda path: -int(path.name))

    def _discard(self, folder: Path) -> None:
        """Renames it first, so that a crash leaves no half of one to be taken for damage."""
        storage.remove(bin_ := self._folder / "discarded")
        storage.remove(folder.rename(bin_))


def _checkpointer() -> Any:
    import orbax.checkpoint as orbax  # slow to import, and a short run never needs it

    return orbax.Checkpointer(orbax.PyTreeCheckpointHandler())


def _checksums(folder: Path) -> dict[str, str]:
    sums = {}
    for path in sorted(folder.rglob("*")):
        if path.is_file() and path != folder / "checksums.json":
            with path.open("rb") as file:
                sums[path.relative_to(folder).as_posix()] = hashlib.file_digest(
                    file, "sha256"
                ).hexdigest()
    return sums


def _damaged_file(folder: Path) -> str | None:
    try:
        expected = dict(json.loads((folder / "checksums.json").read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        return "checksums.json"
    found = _checksums(folder)
    return next((name for name in expected if found.get(name) != expected[name]), None)
