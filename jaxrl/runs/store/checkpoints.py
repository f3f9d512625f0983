"""The checkpoints of unfinished cohorts, in archives named `POPULATION.FIRST-STOP.NUMBER.npz`."""

import contextlib
import logging
import re
from pathlib import Path

from jaxrl.runs.results import Arrays, select_group
from jaxrl.runs.store import files

KEPT = 2  # This many checkpoints of each cohort are kept.
DEFAULT_SECONDS, TRAINING_PER_SAVE = 60, 50
FALLING_BACK = "Training resumes from what was saved before it."

logger = logging.getLogger("jaxrl")


class Checkpoints:
    """A folder of checkpoints. A cohort is known by its population's name and its members.

    Args:
        folder: The folder.
        run: The digest of the run, which tells its checkpoints from those of another.
    """

    def __init__(self, folder: Path, run: str) -> None:
        self._folder, self._run = folder, run

    def save(self, population: str, members: range, state: Arrays, curves: Arrays) -> None:
        """Saves a cohort's state, and its curves so far for a report on the unfinished run."""
        older = self._newest_first(population, members)
        number = _number(older[0]) + 1 if older else 0
        groups = {"state": state, "curves": curves}
        arrays = {f"{group}/{name}": x for group in groups for name, x in groups[group].items()}
        name = f"{population}.{members.start}-{members.stop}.{number}.npz"
        files.write_arrays(self._folder / name, arrays, self._run)
        for file in older[KEPT - 1 :]:
            files.remove(file)

    def cohorts(self, population: str) -> list[range]:
        """Returns the cohorts of a population that have a checkpoint."""
        pattern = rf"{population}\.(\d+)-(\d+)\.\d+\.npz"
        matches = (re.fullmatch(pattern, file.name) for file in self._folder.glob("*.npz"))
        return [range(*x) for x in sorted({(int(x[1]), int(x[2])) for x in matches if x})]

    def latest(self, population: str, members: range) -> Arrays | None:
        """Returns the state in a cohort's newest intact checkpoint, and warns of damaged ones."""
        for file in self._newest_first(population, members):
            try:
                return select_group("state", files.read_arrays(file, self._run))
            except files.DamageError as error:
                logger.warning("%s. %s", error, FALLING_BACK)
        return None

    def curves(self) -> list[Arrays]:
        """Returns the curves of each cohort of the sweep, which another process may be saving."""
        found = []
        names = {x.name.partition(".")[0] for x in self._folder.glob("sweep-*.npz")}
        for population in sorted(names):
            for members in self.cohorts(population):
                for file in self._newest_first(population, members):
                    with contextlib.suppress(FileNotFoundError, files.DamageError):
                        arrays = files.read_arrays(file, self._run, "curves/")
                        found.append(select_group("curves", arrays))
                        break
        return found

    def discard(self, population: str, members: range) -> None:
        """Removes the checkpoints of a cohort."""
        for file in self._newest_first(population, members):
            files.remove(file)

    def _newest_first(self, population: str, members: range) -> list[Path]:
        files = self._folder.glob(f"{population}.{members.start}-{members.stop}.[0-9]*.npz")
        return sorted(files, key=_number, reverse=True)


def interval(asked: float | None, save_seconds: float) -> float:
    """Returns the seconds between checkpoints: as `asked`, or so that saving takes little time."""
    return max(DEFAULT_SECONDS, TRAINING_PER_SAVE * save_seconds) if asked is None else asked


def _number(file: Path) -> int:
    return int(re.sub(r"\D", "", file.suffixes[-2]))
