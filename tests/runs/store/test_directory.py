import contextlib
import csv
import errno
import json
import os
import shutil
import signal

import jax
import numpy as np
import pytest

import jaxrl
from jaxrl import InputError
from jaxrl.agents import DQN, TD, QLearning
from jaxrl.config.reading import read_config
from jaxrl.config.serialization import SerializedExperiment
from jaxrl.core.errors import RunError
from jaxrl.envs import CartPole, RandomWalk, Table
from jaxrl.runs.spec import RunSpec
from jaxrl.runs.store import files
from jaxrl.runs.store.directory import Directory
from jaxrl.runs.store.lock import locked
from tests.planning.oracles import random_model
from tests.probes import presets, record

CONFIG = """\
steps = 600
seeds = 3
curve_points = 3
confirm_seeds = 6
checkpoint_seconds = 0
env = {name = "gridworld", map = "maze.txt", slip = 0.2}
agent = {name = "q-learning", n_step = 2}
sweep."agent.gamma" = {uniform = [0.5, 0.9]}
samples = 1
points."=1+1" = {}
points."<b>x</b>" = {agent.learning_rate = 0.5}
"""


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr("jaxrl.engine.cohort.CHUNK_SECONDS", 0)
    monkeypatch.setattr("jaxrl.backend.layout.CPU_LARGE_MEMBER_BYTES", 0)


@pytest.fixture
def config(tmp_path):
    (tmp_path / "maze.txt").write_text("S..\n.HG\n")
    (tmp_path / "mine.toml").write_text(CONFIG)
    return tmp_path / "mine.toml"


def stopping(chunks, number=signal.SIGTERM):
    """A listener that sends this process a signal after some chunks."""
    reports = []

    def listen(progress):
        reports.append(progress)
        if len(reports) == chunks:
            signal.raise_signal(number)

    return listen


def interrupt(config, out, chunks, **settings):
    with pytest.raises(KeyboardInterrupt):
        jaxrl.train(config, out=out, progress=stopping(chunks), **settings)


def assert_same(run, expected):
    np.testing.assert_equal(run.members.populations, expected.members.populations)
    assert [run.summary[x] for x in ("points", "best")] == [
        expected.summary[x] for x in ("points", "best")
    ]


def test_a_run_needs_only_its_directory(config, tmp_path):
    run = jaxrl.train(config, out=tmp_path / "run", checkpoint_seconds=None)
    (tmp_path / "maze.txt").unlink()
    moved = (tmp_path / "run").rename(tmp_path / "moved")
    loaded = jaxrl.load(moved)
    assert_same(loaded, run)
    assert loaded.summary == run.summary == json.loads((moved / "summary.json").read_text())
    np.testing.assert_array_equal(loaded.policy(1, 2).values, run.policy(1, 2).values)
    assert loaded.evaluate()["scores"] == run.summary["best"][0]["scores"]
    assert loaded.evaluate(episodes=20_000)["mean"] == pytest.approx(
        run.summary["best"][0]["mean"], abs=0.01
    )
    assert len([x for x in moved.rglob("*") if x.is_file() and x.name != ".jaxrl.lock"]) == 8

    again, best = (read_config(moved / name) for name in ("config.toml", "best.toml"))
    assert (again.points, again.evaluation, again.settings) == (
        run.experiment.points,
        run.experiment.evaluation,
        run.experiment.settings,
    )
    assert best.settings.seed != run.experiment.settings.seed
    assert best.points[0][1:] == run.experiment.points[run.summary["best"][0]["point"]][1:]

    with (moved / "curves.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 2 * (3 + 6) * 3
    assert {row["name"] for row in rows} == {"'=1+1", "<b>x</b>"}
    (row,) = [x for x in rows if (x["point"], x["seed"], x["steps"]) == ("1", "2", "400")]
    assert float(row["optimality_gap"]) == pytest.approx(run.curves[1]["optimality_gap"][2, 1])


def test_stopping_at_every_chunk_changes_no_bit_and_repeats_no_step(config, tmp_path):
    interrupt(config, tmp_path / "run", 1, confirm_points=0)
    reports = []

    def listen(progress):
        reports.append(progress.steps)
        signal.raise_signal(signal.SIGINT)

    while not jaxrl.load(tmp_path / "run").finished:
        assert len(list((tmp_path / "run").glob("checkpoints/*"))) <= 2
        try:
            jaxrl.resume(tmp_path / "run", progress=listen)
        except KeyboardInterrupt:
            assert not jaxrl.load(tmp_path / "run").summary["best"]
    assert reports == [1200, 1800, 2400, 3000, 3600]
    assert_same(jaxrl.resume(tmp_path / "run"), jaxrl.train(config, confirm_points=0))


def test_a_run_resumes_within_its_confirmation_and_under_changed_defaults(
    config, tmp_path, monkeypatch
):
    interrupt(config, tmp_path / "run", 8)
    expected = jaxrl.train(config)

    class Later(QLearning):
        epsilon: float = 0.9

    monkeypatch.setitem(jaxrl.agents.REGISTRY, "q-learning", Later)
    assert_same(jaxrl.resume(tmp_path / "run"), expected)


@pytest.mark.slow
def test_a_full_replay_restores_whole_on_another_number_of_devices(tmp_path, monkeypatch):
    agent = DQN(hidden_sizes=(8,), batch_size=8, buffer_size=160, learning_starts=16, n_step=1)
    arguments = {"steps": 480, "seeds": 3, "curve_points": 3}
    expected = jaxrl.train(CartPole(), agent, **arguments)
    with pytest.raises(KeyboardInterrupt):
        jaxrl.train(CartPole(), agent, out=tmp_path, progress=stopping(1), **arguments)
    state = Directory(tmp_path).checkpoints.latest("sweep-0", range(3))
    assert state["member/agent_state.replay.size"].tolist() == [160] * 3
    monkeypatch.setattr(jax, "local_devices", lambda: jax.devices()[:2])
    run = jaxrl.resume(tmp_path)
    np.testing.assert_allclose(run.curves[0]["loss"], expected.curves[0]["loss"], rtol=1e-4)
    assert run.evaluate()["scores"] == pytest.approx(
        expected.summary["points"][0]["scores"], rel=0.02
    )


@pytest.mark.parametrize("damage", ["cut short", "one bit", "missing"])
def test_a_damaged_checkpoint_is_named_and_the_one_before_is_used(config, tmp_path, damage, caplog):
    interrupt(config, tmp_path / "run", 2, confirm_points=0)
    file = max((tmp_path / "run").glob("checkpoints/*"))
    content = bytearray(file.read_bytes())
    content[content.index(b"NUMPY", len(content) // 2) + 123] ^= 1
    file.write_bytes(content[: len(content) // 2] if damage == "cut short" else content)
    if damage == "missing":
        file.unlink()
    reports = []
    run = jaxrl.resume(tmp_path / "run", progress=reports.append)
    assert (str(file) in caplog.text) == (damage != "missing")
    assert reports[0].steps == 1200
    assert_same(run, jaxrl.train(config, confirm_points=0))


def test_damaged_members_are_trained_again(config, tmp_path, caplog):
    interrupt(config, tmp_path / "run", 4, confirm_points=0)
    (part,) = (tmp_path / "run").glob("parts/*")
    part.write_bytes(part.read_bytes()[:-50])
    assert_same(jaxrl.resume(tmp_path / "run"), jaxrl.train(config, confirm_points=0))
    assert part.name in caplog.text


@pytest.mark.parametrize(
    "name", ["sweep-0.0-3.1.npz", "sweep-1.0.npz", "curves.csv", "summary.json"]
)
def test_a_full_disk_loses_nothing(config, tmp_path, monkeypatch, name):
    def flush(path):
        if path.name == f"{name}.partial":
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("jaxrl.runs.store.files._flush", flush)
        with pytest.raises(RunError, match=f"{name}.* could not be written: No space"):
            jaxrl.train(config, out=tmp_path / "run", confirm_points=0)
    assert not list(tmp_path.rglob("*.partial"))
    assert_same(jaxrl.resume(tmp_path / "run"), jaxrl.train(config, confirm_points=0))


def test_nothing_is_overwritten_and_a_second_process_is_kept_out(config, tmp_path):
    interrupt(config, tmp_path / "run", 1)
    with pytest.raises(InputError, match="holds a run already"):
        jaxrl.train(config, out=tmp_path / "run")
    with pytest.raises(InputError, match="not an empty folder"):
        jaxrl.train(config, out=tmp_path)
    with pytest.raises(InputError, match="not a run directory"):
        jaxrl.resume(tmp_path)
    with locked(tmp_path / "run"), pytest.raises(InputError, match="in use"):
        jaxrl.resume(tmp_path / "run")
    assert [Directory.claim(tmp_path / "run").path.name for _ in range(2)] == ["run-2", "run-3"]


@pytest.mark.parametrize("preset", presets())
def test_the_resolved_config_of_a_preset_reads_back_equal(preset, tmp_path):
    experiment = read_config(preset)
    Directory(tmp_path).begin(SerializedExperiment(experiment), RunSpec.of(experiment), {})
    assert read_config(tmp_path / "config.toml").points == experiment.points


def test_what_is_left_of_a_run_is_not_taken_for_an_empty_folder(config, tmp_path):
    interrupt(config, tmp_path / "run", 1)
    (tmp_path / "run/run.json").unlink()
    with pytest.raises(InputError, match="not an empty folder"):
        jaxrl.train(config, out=tmp_path / "run")


def test_changed_inputs_or_code_are_refused(config, tmp_path, monkeypatch):
    source = "import jaxrl\nclass Mine(jaxrl.agents.QLearning):\n    gamma: float = 0.5\n"
    (tmp_path / "my_agents.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    config.write_text(CONFIG.replace("q-learning", "my_agents:Mine"))
    interrupt(config, tmp_path / "run", 1, confirm_points=0)
    (tmp_path / "my_agents.py").write_text(source.replace("0.5", "0.25"))
    with pytest.raises(InputError, match="my_agents:Mine has changed"):
        jaxrl.resume(tmp_path / "run")
    assert jaxrl.resume(tmp_path / "run", force=True).finished
    next(tmp_path.glob("run/inputs/*")).write_text("S..\n..G\n")
    with pytest.raises(InputError, match="txt is missing or has changed"):
        jaxrl.load(tmp_path / "run").policy()


@pytest.mark.slow
def test_no_flipped_bit_in_an_archive_goes_unnoticed(tmp_path):
    arrays, path = {"a": np.arange(3), "b": np.ones(2)}, tmp_path / "part.npz"
    files.write_arrays(path, arrays)
    content = path.read_bytes()
    for position, bit in np.ndindex(len(content), 8):
        path.write_bytes(
            content[:position] + bytes([content[position] ^ 1 << bit]) + content[position + 1 :]
        )
        with contextlib.suppress(files.DamageError):
            np.testing.assert_equal(files.read_arrays(path), arrays)


def test_a_later_format_is_refused(tmp_path):
    (tmp_path / "run.json").write_text('{"format": 99}')
    with pytest.raises(InputError, match=r"format 99.* Upgrade"):
        jaxrl.load(tmp_path)


@pytest.mark.slow
def test_arrays_and_fixed_data_are_stored_with_the_run(tmp_path):
    env = Table.of(random_model(0))
    jaxrl.train(env, QLearning(), steps=10, seeds=1, out=tmp_path / "table")
    assert jaxrl.load(tmp_path / "table").experiment.points[0].env == env
    arguments = RandomWalk(), TD(), record(RandomWalk(), 20)
    with pytest.raises(KeyboardInterrupt):
        jaxrl.fit(*arguments, iterations=9, out=tmp_path / "fit", progress=stopping(2))
    assert_same(
        jaxrl.resume(shutil.move(tmp_path / "fit", tmp_path / "moved")),
        jaxrl.fit(*arguments, iterations=9),
    )


def test_results_open_without_the_users_class(tmp_path):
    class Mine(RandomWalk):
        pass

    run = jaxrl.train(Mine(), TD(), steps=10, seeds=1, out=tmp_path)
    assert_same(jaxrl.load(tmp_path), run)
    with pytest.raises(InputError, match="Mine' cannot be imported"):
        jaxrl.load(tmp_path).policy()


@pytest.mark.parametrize(
    "damage",
    [
        {"summary.json": None},
        {"costs.json": ""},
        {"best.toml": None},
        {"costs.json": "{}"},
        {"summary.json": "", "costs.json": '{"seconds": 1}', "best.toml": None, "curves.csv": None},
    ],
    ids=str,
)
def test_what_follows_from_the_results_is_made_again_without_training(config, tmp_path, damage):
    run = jaxrl.train(config, out=(out := tmp_path / "run"), checkpoint_seconds=None)
    before = {x.name: x.read_bytes() for x in out.glob("[a-z]*.*")}
    for name, text in damage.items():
        (out / name).unlink() if text is None else (out / name).write_text(text)
    assert_same(jaxrl.load(out), run)
    assert_same(jaxrl.resume(out, progress=lambda _: pytest.fail("it trained")), run)
    after = {x.name: x.read_bytes() for x in out.glob("[a-z]*.*")}
    assert after.keys() == before.keys()
    assert {x for x in before if before[x] != after[x]} <= (
        set(damage) if len(damage) > 1 else set()
    )
    assert json.loads(after["summary.json"])["points"] == run.summary["points"]


def test_another_runs_files_are_refused_by_name(config, tmp_path, caplog):
    expected = jaxrl.train(config, out=tmp_path / "ours", confirm_points=0)
    jaxrl.train(config, out=tmp_path / "theirs", seed=1, confirm_points=0)
    shutil.copy(tmp_path / "theirs/results.npz", tmp_path / "ours")
    with pytest.raises(InputError, match=r"results\.npz belongs to another run"):
        jaxrl.load(tmp_path / "ours")

    for name, seed in (("cut", 0), ("other", 1)):
        interrupt(config, tmp_path / name, 5, seed=seed, confirm_points=0)
    for name in ("parts", "checkpoints"):
        shutil.copytree(tmp_path / "other" / name, tmp_path / "cut" / name, dirs_exist_ok=True)
    assert_same(jaxrl.resume(tmp_path / "cut"), expected)
    assert "sweep-0.0.npz belongs to another run" in caplog.text


@pytest.mark.parametrize(
    ("old", "new"), [('"steps": 600', '"steps": 900'), ('slip": 0.2', 'slip": 0')]
)
def test_an_edited_request_is_refused(config, tmp_path, old, new):
    interrupt(config, tmp_path / "run", 1)
    file = tmp_path / "run/run.json"
    file.write_text(file.read_text().replace(old, new))
    with pytest.raises(InputError, match=r"run\.json has been edited"):
        jaxrl.resume(tmp_path / "run")
    if "steps" in old:
        with pytest.raises(InputError, match=r"run\.json: steps, .* changed"):
            jaxrl.resume(tmp_path / "run", force=True)


def test_a_listener_that_fails_loses_no_training(config, tmp_path):
    def fail(progress):
        raise BrokenPipeError

    with pytest.raises(BrokenPipeError):
        jaxrl.train(config, out=tmp_path / "run", checkpoint_seconds=None, progress=fail)
    reports = []
    jaxrl.resume(tmp_path / "run", progress=reports.append)
    assert reports[0].steps == 1200


def test_a_signal_cuts_an_evaluation_short_and_loses_no_training(config, tmp_path, monkeypatch):
    def endless(evaluator, outputs):
        signal.raise_signal(signal.SIGTERM)
        pytest.fail("the evaluation went on")

    settings = {"checkpoint_seconds": None, "confirm_points": 0, "evaluation": {"every": 0}}
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("jaxrl.planning.evaluation.ExactEvaluator.__call__", endless)
        jaxrl.train(config, out=tmp_path / "run", **settings)
    reports = []
    assert_same(
        jaxrl.resume(tmp_path / "run", progress=reports.append), jaxrl.train(config, **settings)
    )
    assert reports[0].steps == 2400  # all of the first point's 1,800 were kept


@pytest.mark.parametrize("number", [errno.ENOSYS, errno.ENOLCK])
def test_a_file_system_without_locks(config, tmp_path, monkeypatch, number):
    def refuse(*_):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr("fcntl.flock", refuse)
    interrupt(config, tmp_path / "run", 2, confirm_points=0)
    with locked(tmp_path / "run"), pytest.raises(InputError, match=r"in use.* delete .*owner"):
        jaxrl.resume(tmp_path / "run")
    reports = []
    assert jaxrl.resume(tmp_path / "run", progress=reports.append).finished
    assert reports[0].steps == 1800


def test_a_map_that_a_class_names_by_default_is_stored(tmp_path, monkeypatch):
    (tmp_path / "own_maze.py").write_text(
        "from jaxrl import envs, field\n"
        "class Maze(envs.GridWorld):\n    map: object = field('maze.txt')"
    )
    (tmp_path / "maze.txt").write_text("S..\n.HG\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    experiment = read_config("frozenlake-q-learning", {"env.name": "own_maze:Maze"})
    Directory(tmp_path / "run").begin(SerializedExperiment(experiment), RunSpec.of(experiment), {})
    (tmp_path / "maze.txt").write_text("SG")
    assert jaxrl.load("run").experiment.points[0].env.map.rows == ("S..", ".HG")
