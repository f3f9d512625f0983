"""`python test_cluster.py FOLDER` is the process that owns a cluster of two nodes on loopback."""

import importlib
import os
import signal
import subprocess
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import jaxrl
from jaxrl.runs.store import files
from jaxrl.runs.store.checkpoints import Checkpoints

SWEEP = {"env.map": ["4x4", "SF/HG"], "agent.n_step": [1, 3], "agent.gamma": [0.9, 0.99]}
OWN_CODE = {
    "own_lake.py": "import jaxrl, own_numbers\n"
    "class Lake(jaxrl.envs.FrozenLake):\n"
    "    slip: float = own_numbers.SLIP\n",
    "own_numbers.py": "SLIP = 0.5\n",
}
SETTINGS = {"env.name": "own_lake:Lake"} | {
    "steps": 100_000,
    "seeds": 16,
    "sweep": SWEEP,
    "confirm_points": 2,
}
LONG = {"steps": 3_000_000, "seeds": 1, "checkpoint_seconds": 0.3}
# Without these, Ray looks for its address outside, asks for cloud metadata and reports usage.
LOOPBACK = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9",
}


@pytest.mark.parametrize("address", ["local", "", "somewhere"])
def test_no_address_starts_a_cluster(address, tmp_path):
    with pytest.raises(jaxrl.InputError, match="not the address of a Ray cluster"):
        jaxrl.train("frozenlake-q-learning", ray=address, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.slow
def test_two_nodes_of_which_one_dies_and_a_stopped_run_give_the_local_results(
    tmp_path, monkeypatch
):
    (tmp_path / "code").mkdir()
    for name, text in OWN_CODE.items():
        (tmp_path / "code" / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path / "code")
    (tmp_path / "ray_bootstrap_config.yaml").write_text("{}")
    environment = os.environ | LOOPBACK | {"HOME": str(tmp_path)}
    command = [sys.executable, __file__, str(tmp_path / "run")]
    finished = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600)
    assert finished.returncode == 0, finished.stderr
    assert "killed a node that was running a task" in finished.stdout
    local = jaxrl.train("frozenlake-q-learning", **SETTINGS)
    np.testing.assert_equal(
        jaxrl.load(tmp_path / "run").members.populations, local.members.populations
    )
    resumed, local = jaxrl.load(tmp_path / "long"), jaxrl.train("frozenlake-q-learning", **LONG)
    assert resumed.summary["points"][0]["diverged"] == 1
    np.testing.assert_equal(resumed.curves, local.curves)


def train_on_two_nodes(out):
    import ray
    from ray.cluster_utils import Cluster

    # Once the user's modules are imported, only the job itself can bring them to a worker.
    sys.path.append(code := str(out.parent / "code"))
    importlib.import_module("own_lake")
    sys.path.remove(code)

    node = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "object_store_memory": 10**8}
    cluster = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
    doomed = [cluster.add_node(**node)]

    def kill_a_node(progress):
        if doomed and not ray.available_resources().get("CPU"):
            cluster.remove_node(doomed.pop(), allow_graceful=False)
            print("killed a node that was running a task")

    def save_and_stop(*arguments):
        save(*arguments)
        signal.raise_signal(signal.SIGTERM)

    save, long = Checkpoints.save, out.with_name("long")
    try:
        jaxrl.train(
            "frozenlake-q-learning", out=out, ray=cluster.address, progress=kill_a_node, **SETTINGS
        )
        with (
            mock.patch.object(Checkpoints, "save", save_and_stop),
            pytest.raises(KeyboardInterrupt),
        ):
            jaxrl.train("frozenlake-q-learning", out=long, ray=cluster.address, **LONG)
        (checkpoint,) = long.glob("checkpoints/*")
        with np.load(checkpoint) as arrays:  # a mark that only this checkpoint can hand on
            marked = {name: arrays[name] for name in arrays if "/" in name}
            marked["state/member/diverged"][0] = True
            files.write_arrays(checkpoint, marked, str(arrays["run"]))
        jaxrl.resume(long, ray=cluster.address)
    finally:
        cluster.shutdown()


if __name__ == "__main__":
    assert LOOPBACK.items() <= os.environ.items()
    train_on_two_nodes(Path(sys.argv[1]))
