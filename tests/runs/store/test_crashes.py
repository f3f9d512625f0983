"""Real processes that really die."""

import functools
import os
import random
import shlex
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import jaxrl

pytestmark = pytest.mark.slow

TRAIN = (
    "train frozenlake-q-learning --seeds 64 --set steps=4000000 --set checkpoint_seconds=0.1 "
    "--set confirm_seeds=32 --set confirm_points=2 --sweep agent.gamma=0.9,0.99 --out"
)


def test_twenty_kills_change_no_bit(tmp_path):
    def start(*words):
        environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path), "JAX_NUM_CPU_DEVICES": "2"}
        command = [sys.executable, "-m", "jaxrl.cli", *words]
        return subprocess.Popen(
            command,
            cwd=tmp_path,
            env=environment,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )

    def writing():
        return any(tmp_path.glob("broken/checkpoints/*.partial"))

    with start(*TRAIN.split(), "whole") as process:
        process.communicate()
    generator, during_writes = random.Random(0), 0
    for kill in range(20):
        with start(*(["resume"] if kill else TRAIN.split()), "broken") as process:
            assert any("steps/s" in line for line in process.stderr), "it ended before the kill"
            time.sleep(generator.uniform(0, 0.5))
            while kill % 3 == 0 and not writing() and process.poll() is None:
                time.sleep(0.002)
            process.kill()
        during_writes += writing()
    with start("resume", "broken") as process:
        assert "damaged" not in process.communicate()[1]

    assert (process.returncode, during_writes > 0) == (0, True)
    whole, broken = (jaxrl.load(tmp_path / name) for name in ("whole", "broken"))
    np.testing.assert_equal(broken.members.populations, whole.members.populations)
    assert (tmp_path / "broken/curves.csv").read_bytes() == (
        tmp_path / "whole/curves.csv"
    ).read_bytes()


def command_line(line, folder, **keywords):
    environment = os.environ | {"XDG_CACHE_HOME": str(folder), "JAX_NUM_CPU_DEVICES": "1"}
    jaxrl_ = f'jaxrl() {{ exec {shlex.quote(sys.executable)} -m jaxrl.cli "$@"; }}; '
    command = ["bash", "-o", "pipefail", "-c", jaxrl_ + line]
    return subprocess.Popen(command, cwd=folder, env=environment, text=True, **keywords)


@pytest.mark.parametrize("reader", ["2>&1 | head -1", "--json 2>&1 | true"])
def test_a_reader_that_leaves_does_not_end_the_run(tmp_path, reader):
    line = f"jaxrl train frozenlake-q-learning --set steps=4e6 --out run {reader}"
    assert command_line(line, tmp_path).wait() == 0
    assert jaxrl.load(tmp_path / "run").finished


@pytest.mark.parametrize(
    ("arguments", "number"),
    [
        ("frozenlake-q-learning --set env.name=gridworld --set env.map=map.txt", signal.SIGTERM),
        ("cartpole-random --set evaluation.episodes=1e6 --set env.gravity=0 "
         "--set env.force=0 --set env.time_step=1e-5 --set env.time_limit=100000", signal.SIGTERM),
        ("cartpole-random --set steps=1e12", signal.SIGHUP),
    ],
    ids=["exact", "episodes", "hang-up"],
)  # fmt: skip
def test_a_signal_ends_hours_of_work_with_a_checkpoint(tmp_path, arguments, number):
    (tmp_path / "map.txt").write_text("S" + "." * 315 + "\n" + ("." * 315 + "G\n") * 315)
    last = "steps/s" if number == signal.SIGHUP else "100%"
    line = f"jaxrl train {arguments} --seeds 1 --set evaluation.every=0 --out run"
    hearing = functools.partial(signal.signal, signal.SIGHUP, signal.SIG_DFL)
    with command_line(line, tmp_path, stderr=subprocess.PIPE, preexec_fn=hearing) as process:
        try:
            assert any(last in line for line in process.stderr)
            time.sleep(1)
            process.send_signal(number)
            assert process.wait(timeout=60) == 130
        finally:
            process.kill()
    assert list(tmp_path.glob("run/checkpoints/*.npz"))
