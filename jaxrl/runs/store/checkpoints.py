"""Checkpoints of the cohorts under way: archives named `BATCH.FIRST-STOP.NUMBER.npz`."""

import contextlib
import logging
import re
from pathlib import Path

from jaxrl.runs.results import Arrays, under
from jaxrl.runs.store import files

KEPT = 2  # of each cohort

logger = logging.getLogger("jaxrl")


class Checkpoints:
    """A cohort is known by its batch and its members within that. `run` is the run's digest."""

    def __init__(self, folder: Path, run: str) -> None:
        self._folder, self._run = folder, run

    def save(self, batch: str, members: range, state: Arrays, curves: Arrays) -> None:
        """`curves` are those so far, for a report on the unfinished run."""
        older = self._newest_first(batch, members)
        number = _number(older[0]) + 1 if older else 0
        groups = {"state": state, "curves": curves}
        arrays = {f"{group}/{name}": x for group in groups for name, x in groups[group].items()}
        name = f"{batch}.{members.start}-{members.stop}.{number}.npz"
        files.write_arrays(self._folder / name, arrays, self._run)
        for file in older[KEPT - 1 :]:
            files.remove(file)

    def cohorts(self, batch: str) -> list[range]:
        """Those that have a checkpoint."""
        pattern = rf"{batch}\.(\d+)-(\d+)\.\d+\.npz"
        matches = (re.fullmatch(pattern, file.name) for file in self._folder.glob("*.npz"))
        return [range(*x) for x in sorted({(int(x[1]), int(x[2])) for x in matches if x})]

    def latest(self, batch: str, members: range) -> Arrays | None:
        """The state in the newest one that is whole. Those that are not are named."""
        for file in self._newest_first(batch, members):
            try:
                return under("state", files.read_arrays(file, self._run))
            except files.DamageError as error:
                logger.warning("%s. Training goes on from what was saved before it.", error)
        return None

    def curves(self) -> list[Arrays]:
        """Those of each cohort of the sweep. Another process may be replacing them."""
        found = []
        for batch in sorted({x.name.partition(".")[0] for x in self._folder.glob("sweep-*.npz")}):
            for members in self.cohorts(batch):
                for file in self._newest_first(batch, members):
                    with contextlib.suppress(FileNotFoundError, files.DamageError):
                        arrays = files.read_arrays(file, self._run, "curves/")
                        found.append(under("curves", arrays))
                        break
        return found

    def discard(self, batch: str, members: range) -> None:
        for file in self._newest_first(batch, members):
            files.remove(file)

    def _newest_first(self, batch: str, members: range) -> list[Path]:
        files = self._folder.glob(f"{batch}.{members.start}-{members.stop}.[0-9]*.npz")
        return sorted(files, key=_number, reverse=True)


def _number(file: Path) -> int:
    return int(re.sub(r"\D", "", file.suffixes[-2]))
