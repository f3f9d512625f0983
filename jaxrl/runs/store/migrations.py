"""All that is known about earlier formats of the run directory.

Format 1 is that of version 0.1.0. Its files stay as they are and are converted as they are read,
but for its checkpoints, which resuming replaces.
"""

import hashlib
import json
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from jaxrl.config import registry
from jaxrl.config.recording import INPUTS, mapped
from jaxrl.core import InputError
from jaxrl.core.fields import declarations
from jaxrl.envs.finite import table_file
from jaxrl.envs.finite.files import read_text
from jaxrl.envs.finite.named_model import NamedModel
from jaxrl.runs.results import Arrays
from jaxrl.runs.store import files
from jaxrl.runs.store.checkpoints import Checkpoints

logger = logging.getLogger("jaxrl")


def document(stored: dict[str, Any]) -> dict[str, Any]:
    """The content of run.json with what later formats have added. This imports nothing."""
    if stored["format"] == 1:
        stored["digest"], stored["outline"]["direction"] = "", 1
        stored["request"]["values"]["check_observations"] = False
        if stored["outline"]["rank_by"] == "episode_length":
            stored["request"]["values"]["evaluation.better"] = "longer"
    return stored


def request(located: dict[str, Any], folder: Path, version: int) -> dict[str, Any]:
    """A stored request, whose files have become paths, with its tables as they were then read."""
    if version > 1:
        return located
    tables = {}
    for name in located["defaults"].keys() - registry.BUILT_IN["agent"].keys():
        try:
            file = declarations(registry.find("env", name)).get("file")
        except InputError:  # an agent's name, or one that the experiment will report
            continue
        if file and file.read == NamedModel.read:
            tables[name] = file.default
    drawn = {name: x for name, x in tables.items() if name.startswith("gymnasium:")}
    for name, table in _gymnasium_tables(drawn, folder).items():
        located["defaults"][name]["file"] = table
    return mapped(_by_first_appearance, located) if tables else located


def _by_first_appearance(value: Any) -> Any:
    """Format 1 numbered all names as they appeared, had no comments, and checked less."""
    if not (isinstance(value, Path) and value.match("file-*.csv")):
        return value
    rows = table_file.parse(table_file.Sheet.of(read_text(value)))
    return NamedModel(*table_file.build(rows, *table_file.names(rows)), str(value))


def _gymnasium_tables(made: dict[str, NamedModel], folder: Path) -> dict[str, NamedModel]:
    """Format 1 stored each table without saying whose it is, and Gymnasium may now make another."""
    stored = {NamedModel.read(x) for x in folder.glob(f"{INPUTS}/file-*.npz")} if made else set()
    changed = [name for name, table in made.items() if table not in stored]
    spare = stored - set(made.values())
    if changed and (len({name.partition("+")[0] for name in changed}), len(spare)) != (1, 1):
        raise InputError(f"{folder}: it cannot be told which stored table is {changed[0]}'s.")
    return dict.fromkeys(changed, *spare) if changed else {}


def checkpoints(folder: Path, current: Checkpoints) -> None:
    """Replaces the newest whole Orbax checkpoint by one of today's, and removes the others."""
    older = _newest_first(folder)
    for checkpoint in older:
        if damaged := _damaged_file(checkpoint):
            logger.warning(
                "%s is damaged (%s). Training goes on from what was saved before it.",
                checkpoint,
                damaged,
            )
            continue
        import orbax.checkpoint as orbax  # slow to import

        about = json.loads((checkpoint / "about.json").read_text())
        with orbax.Checkpointer(orbax.PyTreeCheckpointHandler()) as reader:
            arrays = reader.restore(checkpoint.resolve() / "state")
        names = {str(index): name for index, name in enumerate(about["names"])}
        state = {names[index]: np.asarray(array) for index, array in arrays.items()}
        curves = files.read_arrays(checkpoint / "curves.npz")
        current.save(about["batch"], range(*about["members"]), _with_residues(state), curves)
        break
    for checkpoint in reversed(older):
        files.remove(checkpoint)


def curves(folder: Path) -> Iterator[Arrays]:
    """Those of the newest Orbax checkpoint, if there is one."""
    for checkpoint in _newest_first(folder):
        try:
            yield files.read_arrays(checkpoint / "curves.npz")
            return
        except (FileNotFoundError, files.DamageError):
            continue


def _with_residues(state: Arrays) -> Arrays:
    """Format 1 had plain float32 sums. A name that the member does not have is never read."""
    state["member/episode_reward"] = state.pop("member/instances.total_reward")
    residues = {
        "member/agent_state.table.values": "member/agent_state.table.residue",
        "member/agent_state.policy.weights": "member/agent_state.residue",
    }
    # A drifting bandit's means are its state, or lie inside a wrapper's.
    means = [x for x in state if x.startswith("member/instances.state") and state[x].ndim == 3]
    sums = ["member/episode_reward", *means]
    state |= {f"{name}.value": state[name] for name in sums}
    residues |= {name: f"{name}.residue" for name in sums}
    return {y: np.zeros_like(state[x]) for x, y in residues.items() if x in state} | state


def _newest_first(folder: Path) -> list[Path]:
    return sorted((path for path in folder.glob("*") if path.name.isdecimal()), reverse=True)


def _damaged_file(checkpoint: Path) -> str | None:
    """By the checksums beside it, since Orbax misses a flipped bit."""
    try:
        expected = dict(json.loads((checkpoint / "checksums.json").read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        return "checksums.json"
    found = {}
    for path in filter(Path.is_file, checkpoint.rglob("*")):
        with path.open("rb") as file:
            name = path.relative_to(checkpoint).as_posix()
            found[name] = hashlib.file_digest(file, "sha256").hexdigest()
    return next((name for name in expected if found.get(name) != expected[name]), None)
