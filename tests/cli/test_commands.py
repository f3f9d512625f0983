import json
import os
import signal
import subprocess
import sys

import jax
import numpy as np
import pytest

from jaxrl.backend import on_cpu
from jaxrl.cli import arguments
from jaxrl.engine import programs

TINY = "train cartpole-dqn --seeds 2 --set steps=2000 --set agent.hidden_sizes=[8]"
# If the tests run in the background, a child process inherits their ignoring of Ctrl-C.
LAUNCHER = (
    "import signal, jaxrl.cli\n"
    "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
    "jaxrl.cli.main()"
)


@pytest.fixture
def start(tmp_path):
    """Starts the command line as a process in an empty folder."""

    def start(line):
        environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path), "JAX_NUM_CPU_DEVICES": "2"}
        environment.pop("JAX_COMPILATION_CACHE_DIR", None)
        return subprocess.Popen(
            [sys.executable, "-c", LAUNCHER, *line.split()],
            cwd=tmp_path,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    return start


def test_the_table_shows_the_figures_of_the_json(jaxrl):
    table, document = jaxrl(TINY), jaxrl(f"{TINY} --json")
    (point,) = json.loads(document.stdout)["points"]
    assert point["mean"] == pytest.approx(sum(point["scores"]) / 2)
    assert f"{point['mean']:.4g}" in table.stdout.splitlines()[2]
    assert f"2 members on {2 if on_cpu() else 1} x " in table.stdout
    assert "100%" in table.stderr


def test_a_run_fails_only_if_every_member_diverged(jaxrl):
    some = jaxrl(f"{TINY} --seeds 1 --sweep agent.learning_rate=1e-3,1e30")
    assert (some.exit_code, "1 diverged" in some.stdout) == (0, True)
    every = jaxrl(f"{TINY} --set agent.learning_rate=1e30 --json")
    assert (every.exit_code, json.loads(every.stdout)["points"][0]["scores"]) == (1, [None, None])


@pytest.mark.parametrize(
    ("line", "fix"),
    [
        ("train cartpole-dqm", "Did you mean 'cartpole-dqn'?"),
        ("train cartpole-dqn --set env.name=cartpol", "Did you mean 'cartpole'?"),
        ("train cartpole-dqn --set agent.learnig_rate=0.1", "Did you mean 'learning_rate'?"),
        ("train cartpole-dqn --set gamma=0.9", "Did you mean 'agent.gamma'?"),
        ("train cartpole-dqn --set agent.gamma=1.5", "less than or equal to 1"),
        ("train cartpole-dqn --set agent.learning_rate=-1", "greater than 0"),
        ("train cartpole-dqn --set agent.gamma", "needs a key and a value"),
        ("train cartpole-dqn --seeds 0", "greater than or equal to 1"),
        (
            "train cartpole-dqn --set env.name=tests.probes:Throttle",
            "Agents that fit: ddpg, naf, random",
        ),
        (f"train {__file__}", "is not valid TOML"),
        ("list dgn", "Did you mean 'dqn'?"),
    ],
)
def test_bad_input_gets_status_2_and_one_message(jaxrl, line, fix, monkeypatch):
    monkeypatch.delattr(programs, "compiling")
    result = jaxrl(line)
    assert (result.exit_code, result.stdout) == (2, "")
    (message,) = result.stderr.splitlines()
    assert fix in message


def test_list_shows_names_fields_and_presets(jaxrl):
    assert {"cartpole", "dqn", "cartpole-dqn"} <= set(jaxrl("list").stdout.split())
    assert "gamma 0.99 float >= 0, <= 1" in " ".join(jaxrl("list dqn").stdout.split())
    assert "[agent]" in jaxrl("list cartpole-dqn").stdout


def test_values_need_no_quotes_or_brackets():
    assert arguments.assignments(["a=dqn", "b = 1e-3", "c=64,64", "d=true"]) == {
        "a": "dqn",
        "b": 0.001,
        "c": [64, 64],
        "d": True,
    }
    assert arguments.sweeps(["a=x,y", "b=[8],[8,8]", "a=z"]) == {
        "a": ["x", "y", "z"],
        "b": [[8], [8, 8]],
    }


def test_help_and_import_do_not_load_jax():
    script = (
        "import sys, jaxrl, jaxrl.cli.commands as commands\n"
        "commands.app(['--help'], standalone_mode=False)\n"
        "commands.app(['train', '--help'], standalone_mode=False)\n"
        "assert 'jax' not in sys.modules\n"
        "jaxrl.envs.CartPole(), jaxrl.agents.DQN(), jaxrl.train\n"
        "sys.modules['jax'].config.update('jax_num_cpu_devices', 5)  # refused once started\n"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "--sweep" in result.stdout


@pytest.mark.slow
def test_a_second_process_finds_its_programs_cached_and_ctrl_c_gives_130(start, tmp_path):
    def interrupted():
        with start("train cartpole-dqn --set agent.name=random --set steps=1e12") as process:
            assert any("steps/s" in line for line in process.stderr)
            process.send_signal(signal.SIGINT)
            _, errors = process.communicate(timeout=60)
        assert (process.returncode, errors.splitlines()[-1][:11]) == (130, "interrupted")
        return {file.name for file in (tmp_path / "jaxrl").glob("*-cache")}

    first = interrupted()
    assert len(first) >= 3
    assert interrupted() == first


def test_a_run_is_saved_and_its_directory_serves_the_other_commands(jaxrl, tmp_path):
    assert "2, of 1 point" in jaxrl(f"{TINY} --dry-run").stdout
    assert not (tmp_path / "runs").exists()
    first, second = (json.loads(jaxrl(f"{TINY} --json").stdout) for _ in range(2))
    assert json.loads((tmp_path / "runs/cartpole-dqn/summary.json").read_text()) == first
    assert json.loads(jaxrl("resume runs/cartpole-dqn-2 --json").stdout) == second
    graded = json.loads(jaxrl("eval runs/cartpole-dqn --json").stdout)
    assert graded["scores"] == pytest.approx(first["points"][0]["scores"], rel=0.02)
    report = jaxrl("report runs/cartpole-dqn")
    assert report.stdout == "runs/cartpole-dqn/report.html\n"
    assert "runs/cartpole-dqn-2 is a later run" in report.stderr
    assert jaxrl("eval runs/cartpole-dqn --point 1").exit_code == jaxrl("eval runs").exit_code == 2


def test_a_range_is_a_law_and_its_ends():
    assert arguments.sweeps(["a=log_uniform:1e-4,1", "b=mine:Env,other:Env"]) == {
        "a": {"log_uniform": [1e-4, 1]},
        "b": ["mine:Env", "other:Env"],
    }


@pytest.mark.slow
def test_a_policy_leaves_as_a_video_and_as_a_file(jaxrl, tmp_path):
    assert jaxrl("train cliff-walking-q-learning --seeds 2 --out run").exit_code == 0
    played = jaxrl("eval run --gymnasium CliffWalking-v1 --episodes 2 --json")
    assert json.loads(played.stdout)["scores"] == [-13, -13]
    assert jaxrl("eval run --video walk.gif --seed 1").exit_code == 0
    assert (tmp_path / "walk.gif").read_bytes().startswith(b"GIF")
    assert "seed 0 of point 0, which scored -13" in jaxrl("export run policy.jax").stdout
    policy = jax.export.deserialize(bytearray((tmp_path / "policy.jax").read_bytes()))
    assert policy.call(np.int32([36, 24, 35])).tolist() == [3, 2, 1]  # up, right, down
    for line, message in [
        ("export run policy.jax", "use --replace"),
        ("export run other.jax --seed 2", "Seed 2 of point 0"),
        ("export run nowhere/policy.jax", "a folder that exists"),
        ("eval run --video walk.gif", "use --replace"),
        ("eval run --video walk.mp4", "should end in .gif"),
        ("check cartpole q-learning", "needs discrete observations"),
    ]:
        result = jaxrl(line)
        assert (result.exit_code, message in result.stderr) == (2, True), result.stderr


@pytest.mark.parametrize(
    "line", ["eval run --video mine.gif", "solve frozenlake --picture mine.png"]
)
def test_a_file_is_not_overwritten_unasked(jaxrl, tmp_path, line):
    (file := tmp_path / line.split()[-1]).write_text("mine")
    result = jaxrl(line)
    assert (result.exit_code, "use --replace" in result.stderr, file.read_text()) == (
        2,
        True,
        "mine",
    )
    if line.startswith("solve"):
        assert jaxrl(f"{line} --replace").exit_code == 0
        assert file.read_bytes().startswith(b"\x89PNG")
