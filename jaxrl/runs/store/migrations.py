"""The names under which a run is stored, and all that is known about earlier formats.

The rest of the package hands this module pytrees and named values, so renaming an attribute or
reordering a dataclass changes no stored run: it takes at most one new row in a table here.

Format 1 is that of version 0.1.0. Its files stay as they are and are converted as they are read,
except for its checkpoints, which resuming replaces. Format 2 lacks the fields and the statistics of
normalization. Until format 4, a checkpoint had no counts of episodes and no spare start states.
"""

import contextlib
import functools
import hashlib
import itertools
import json
import logging
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
from numpy.typing import NDArray

from jaxrl import engine
from jaxrl.agents.deep.continuous import ContinuousPolicy
from jaxrl.agents.deep.dqn import DQNState
from jaxrl.agents.deep.nfq import NFQState
from jaxrl.agents.deep.pqn import PQNState
from jaxrl.agents.deep.td_gammon import TDGammonPolicy, TDGammonState
from jaxrl.agents.tabular.q_learning import QLearningState
from jaxrl.components.n_step import NStepSettings
from jaxrl.components.normalization import NormalizationSettings, StandardizationSettings
from jaxrl.components.policies import NetworkPolicy
from jaxrl.config import registry
from jaxrl.config.request import Request
from jaxrl.config.serialization import INPUTS, map_values, resolve_files
from jaxrl.core import InputError, Policy
from jaxrl.core.fields import declarations
from jaxrl.envs.finite import table_file
from jaxrl.envs.finite.files import read_text
from jaxrl.envs.finite.named_model import NamedModel
from jaxrl.envs.wrappers.base import layers
from jaxrl.envs.wrappers.frame_stack import FrameStack
from jaxrl.runs.results import Arrays, select_group
from jaxrl.runs.spec import RunSpec
from jaxrl.runs.store import files
from jaxrl.runs.store.checkpoints import FALLING_BACK, Checkpoints

FORMAT = 4

# A leaf is stored under its attribute path. Inside an instance of one of these classes, wherever it
# lies in a member or a policy, the first row that matches the start of a path renames that start.
_STORED_NAMES: dict[type, dict[str, str]] = {
    DQNState: {
        "online": "",
        "target.params": "target_params",
        "target.phase": "target_phase",
        "window": "pending",
        "buffer.priorities": "priorities",
        "buffer": "replay",
    },
    NFQState: {"online": "", "buffer": "replay"},
    PQNState: {"online": ""},
    TDGammonState: {"online": "", "last_step": "pending"},
    QLearningState: {"window": "pending"},
    NetworkPolicy: {"network": ""},
    ContinuousPolicy: {"network": ""},
    TDGammonPolicy: {"network": ""},
}

# The fields that format 3 added, by the class that declares them, with the earlier behavior.
_NEW_FIELDS: dict[type, dict[str, Any]] = {
    StandardizationSettings: {"standardize": False},
    NormalizationSettings: {"images": "channels-last"},
    NStepSettings: {"n_step": 1, "cut_returns": False},
    FrameStack: {"stack_axis": "last"},
}

# Until format 3, a run stored no defaults for the built-in agents that a user's own agent creates.
# These are the ones that have changed since.
_NETWORK = {"reward_scale": 0.1, "learning_rate": 2e-3, "learning_rate_decay": 0.95}
_REPLAY = _NETWORK | {"huber_delta": 1.0, "layer_norm": False, "target_step_size": 0.02}
_EXPLORATION = {"epsilon": 0.03, "epsilon_decay": 0.2, "extended": False, "hold": 0.9}
_EARLIER_DEFAULTS: dict[str, dict[str, Any]] = {
    "dqn": _REPLAY | _EXPLORATION | {"n_step": 3},
    "ddpg": _REPLAY,
    "naf": _REPLAY,
    "pqn": _NETWORK | _EXPLORATION,
    "nfq": _NETWORK | _EXPLORATION,
    "td-gammon": _NETWORK | {"reward_scale": 1.0},
    "bandit-learner": {"confidence": 2.0, "reward_std": 1.0, "initial_value": 0.0},
}

# These are the fields of `RunSpec` in run.json. The key of a renamed field stays as it is.
_SPEC_KEYS = {x: x for x in ("unit", "rank_by", "direction", "gamma", "seeds", "confirm_points")}
_SPEC_KEYS |= {x: x for x in ("confirm_seeds", "values", "plans", "groups", "thresholds")}

logger = logging.getLogger("jaxrl")


def encode_spec(spec: RunSpec) -> dict[str, Any]:
    """Returns a run's spec as run.json stores it."""
    plans = [[x.rollouts, x.rollout_length, x.num_envs, x.curve_points] for x in spec.plans]
    return {key: getattr(spec, name) for name, key in _SPEC_KEYS.items()} | {"plans": plans}


def decode_spec(stored: dict[str, Any]) -> RunSpec:
    """Reverses `encode_spec`."""
    plans: Any = [
        engine.Plan(steps=n * length * envs, rollout_length=length, num_envs=envs, curve_points=k)
        for n, length, envs, k in stored["plans"]
    ]
    return RunSpec(**{name: stored[key] for name, key in _SPEC_KEYS.items()} | {"plans": plans})


def encode_members(trained: engine.Trained) -> Arrays:
    """Returns trained members as the named arrays of results.npz."""
    return (
        {"point": trained.points.astype(np.int64), "seed": trained.seeds.astype(np.int64)}
        | {"diverged": trained.diverged}
        | {f"result/{name}": values for name, values in trained.results.items()}
        | {f"curve/{name}": values for name, values in trained.curves.items()}
        | _named_leaves("policy", trained.policies)
    )


def decode_policies(arrays: Arrays, like: Policy) -> Policy:
    """Returns the stacked policies in the arrays of `encode_members`, given the shapes of one."""
    count = len(arrays["seed"])
    leaves = [
        _read_leaf(arrays, name, x, count) for name, x in _named_leaves("policy", like).items()
    ]
    return jax.tree.unflatten(jax.tree.structure(like), leaves)


def encode_snapshot(snapshot: engine.Snapshot) -> Arrays:
    """Returns a cohort's snapshot as the named arrays of a checkpoint."""
    sums = np.stack([snapshot.sums[name] for name in _sum_columns(snapshot)], axis=-1)
    return (
        _named_leaves("member", snapshot.members)
        | {f"grade/{name}": values for name, values in snapshot.evaluations.items()}
        | {"sums": sums, "stretches": np.array([snapshot.segments])}
    )


def decode_snapshot(arrays: Arrays, like: engine.Snapshot) -> engine.Snapshot:
    """Reverses `encode_snapshot`. `like` has the shapes of one member and the names of the sums."""
    count, named = len(arrays["sums"]), _named_leaves("member", like.members)
    leaves = [_read_leaf(arrays, name, x, count) for name, x in named.items()]
    columns = [_sum_columns(like).index(name) for name in like.sums.names]
    return engine.Snapshot(
        members=jax.tree.unflatten(jax.tree.structure(like.members), leaves),
        sums=like.sums.replace(values=arrays["sums"][..., columns]),
        evaluations=select_group("grade", arrays),
        segments=int(arrays["stretches"][0]),
    )


def snapshot_reader(arrays: Arrays | None) -> Callable[[engine.Snapshot], engine.Snapshot] | None:
    """Returns what a `Cohort` takes to resume from a checkpoint's arrays, if there are any."""
    return functools.partial(decode_snapshot, arrays) if arrays else None


def _read_leaf(arrays: Arrays, name: str, like: Any, count: int) -> NDArray[Any]:
    """Returns the leaf with this stored name as `[count, *like.shape]`, whatever its format."""
    shape = (count, *like.shape)
    # Format 1 had plain sums in place of a `value` and a `residue`, and stored no empty array.
    stored = arrays.get(name, arrays.get(name.removesuffix(".value")))
    later = name.endswith(".residue") or name.startswith(("member/episodes.", "member/spares."))
    if not like.size or (stored is None and later):
        stored = np.zeros(shape, like.dtype)
    # Older checkpoints lack an experience's `mask`, which none of their agents reads. In a replay
    # buffer, that takes the last of the one-byte columns.
    if stored is None and name.endswith(".pending.experiences.mask"):
        stored = np.ones(shape, bool)
    if stored is not None and name.endswith(".replay.rows.1") and stored.shape[2] < shape[2]:
        stored = np.pad(
            stored, [(0, 0), (0, 0), (0, shape[2] - stored.shape[2])], constant_values=1
        )
    if stored is None or stored.shape != shape:
        raise InputError(f"The stored {name} does not fit. Did the code change?")
    # NumPy stores a dtype that is not its own, such as bfloat16, as plain bytes.
    return stored.view(like.dtype) if stored.dtype.kind == "V" else stored


def _named_leaves(group: str, tree: Any) -> dict[str, Any]:
    """Returns the leaves of a pytree, in order, by their stored names."""
    named, dotted = {}, functools.partial(jax.tree_util.keystr, simple=True, separator=".")
    for outer, node in jax.tree.leaves_with_path(tree, lambda x: type(x) in _STORED_NAMES):
        rows = _STORED_NAMES.get(type(node), {})
        for inner, leaf in jax.tree.leaves_with_path(node):
            start = next((x for x in rows if f"{dotted(inner)}.".startswith(f"{x}.")), "")
            parts = dotted(outer), rows.get(start), dotted(inner).removeprefix(start).lstrip(".")
            named[f"{group}/{'.'.join(filter(None, parts))}"] = leaf
    return named


def _sum_columns(snapshot: engine.Snapshot) -> list[str]:
    """Returns the names of the columns of a checkpoint's `sums`, which it does not store."""
    names, of_agent = snapshot.sums.names, snapshot.sums.agent_names
    last = [name for name in ("episode_length", "steps") if name in {*names} - {*of_agent}]
    return [*sorted(of_agent), *sorted({*names} - {*of_agent, *last}), *last]


def upgrade_document(stored: dict[str, Any]) -> dict[str, Any]:
    """Returns the content of run.json with what later formats have added. This imports nothing."""
    if stored["format"] == 1:
        stored["digest"], stored["outline"]["direction"] = "", 1
        stored["request"]["values"]["check_observations"] = False
        if stored["outline"]["rank_by"] == "episode_length":
            stored["request"]["values"]["evaluation.better"] = "longer"
    return stored


def decode_request(document: dict[str, Any], folder: Path) -> Request:
    """Returns the request in the run.json of a folder, with its tables as they were then read."""
    request = resolve_files(document["request"], folder)
    if document["format"] < 3:
        request["defaults"] = _with_earlier_defaults(request["defaults"])
    if document["format"] > 1:
        return Request(**request)
    tables = {}
    for name in request["defaults"].keys() - registry.BUILT_IN["agent"].keys():
        try:
            file = declarations(registry.find("env", name)).get("file")
        except InputError:  # It is an agent's name, or one that the experiment will report.
            continue
        if file and file.read == NamedModel.read:
            tables[name] = file.default
    drawn = {name: x for name, x in tables.items() if name.startswith("gymnasium:")}
    for name, table in _gymnasium_tables(drawn, folder).items():
        request["defaults"][name]["file"] = table
    return Request(**(map_values(_by_first_appearance, request) if tables else request))


def _with_earlier_defaults(stored: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """Adds the defaults that formats 1 and 2 did not store."""
    defaults = dict(stored)
    for name in registry.BUILT_IN["agent"]:
        defaults.setdefault(name, {"temperature": 0.2} | _EARLIER_DEFAULTS.get(name, {}))
    for name, section in itertools.product(list(defaults), registry.BUILT_IN):
        with contextlib.suppress(InputError):  # It is in the other section, or is missing.
            classes = layers(registry.find(section, name))
            for base, fields in _NEW_FIELDS.items():
                if any(issubclass(cls, base) for cls in classes):
                    defaults[name] = fields | defaults[name]
    return defaults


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


def upgrade_checkpoints(folder: Path, current: Checkpoints) -> None:
    """Replaces the newest whole Orbax checkpoint by one of today's, and removes the others."""
    older = _newest_first(folder)
    for checkpoint in older:
        if damaged := _damaged_file(checkpoint):
            logger.warning("%s is damaged (%s). %s", checkpoint, damaged, FALLING_BACK)
            continue
        import orbax.checkpoint as orbax  # It is slow to import.

        about = json.loads((checkpoint / "about.json").read_text())
        with orbax.Checkpointer(orbax.PyTreeCheckpointHandler()) as reader:
            arrays = reader.restore(checkpoint.resolve() / "state")
        names = {str(index): name for index, name in enumerate(about["names"])}
        state = {names[index]: np.asarray(array) for index, array in arrays.items()}
        state["member/episode_reward"] = state.pop("member/instances.total_reward")
        curves = files.read_arrays(checkpoint / "curves.npz")
        current.save(about["batch"], range(*about["members"]), state, curves)
        break
    for checkpoint in reversed(older):
        files.remove(checkpoint)


def orbax_curves(folder: Path) -> Iterator[Arrays]:
    """Yields the curves of the newest Orbax checkpoint, if there is one."""
    for checkpoint in _newest_first(folder):
        try:
            yield files.read_arrays(checkpoint / "curves.npz")
            return
        except (FileNotFoundError, files.DamageError):
            continue


def _newest_first(folder: Path) -> list[Path]:
    return sorted((path for path in folder.glob("*") if path.name.isdecimal()), reverse=True)


def _damaged_file(checkpoint: Path) -> str | None:
    """Returns a file whose checksum is wrong, if any. Orbax itself misses a flipped bit."""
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
