"""Real processes that really die."""

import os
import random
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
            time.sleep(generator.uniform(0, 1.5))
            while kill % 3 == 0 and not writing() and process.poll() is None:
                time.sleep(0.002)
            process.kill()
        during_writes += writing()
    with start("resume", "broken") as process:
        assert "damaged" not in process.communicate()[1]

    assert (process.returncode, during_writes > 0) == (0, True)
    whole, broken = (jaxrl.load(tmp_path / name) for name in ("whole", "broken"))
    np.testing.assert_equal(broken.members.batches, whole.members.batches)
    assert (tmp_path / "broken/curves.csv").read_bytes() == (
        tmp_path / "whole/curves.csv"
    ).read_bytes()
