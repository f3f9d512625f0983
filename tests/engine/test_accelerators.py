"""The path of a GPU or a TPU, taken on eight simulated devices in a process of its own."""

import json
import subprocess
import sys

import jax
import numpy as np
import pytest

import jaxrl
from jaxrl import backend
from jaxrl.agents import PQN, QLearning
from jaxrl.engine import Evaluation, Plan, Population
from jaxrl.envs import CartPole, FrozenLake

pytestmark = [pytest.mark.slow, pytest.mark.cpu]
MEMORY = 10**7


def tables():
    """63 members, and 48 more to confirm the leaders."""
    sweep = {"agent.epsilon": [0.1, 0.2, 0.4]}
    run = jaxrl.train(FrozenLake(), QLearning(), steps=3000, seeds=21, sweep=sweep)
    kept = ("scores", "optimality_gap", "q_error")
    return run.summary["devices"], [[x[key] for key in kept] for x in run.summary["points"]]


def networks():
    """A rollout's activations are many times the state of such a member."""
    point = CartPole(), PQN(epochs=1)
    plan = Plan.for_agent(point[1], steps=2048, num_envs=64)
    population = Population("", {0: point}, plan, Evaluation(gamma=0.99, episodes=2), range(203))
    layout = population.layout
    run = jaxrl.train(*point, steps=2048, num_envs=64, seeds=203, evaluation={"episodes": 2})
    return {
        "width": layout.width,
        "width_by_state": backend.Layout.choose(203, *[population.state_bytes] * 2).width,
        "bytes": population.compile(layout).device_bytes,
        "loss": run.curves[0]["loss"][:, 0].tolist(),
    }


def float64_devices():
    """Where the results of all that runs in 64 bits lie."""
    found, fetch = set(), jax.device_get

    def watching(tree):
        wide = [x for x in jax.tree.leaves(tree) if x.dtype == np.float64]
        found.update(device.id for x in wide for device in x.devices())
        return fetch(tree)

    jax.device_get = watching
    with jax.default_device(jax.devices()[5]):  # the accelerator; the host is device 0
        value = jaxrl.solve(FrozenLake(), gamma=0.99).start_value
    return sorted(found), value


@pytest.fixture(scope="module")
def simulated():
    return json.loads(subprocess.check_output([sys.executable, __file__], timeout=600))


def test_members_that_fill_eight_devices_unevenly_get_the_scores_of_a_cpu(simulated):
    used, scores = simulated["tables"]
    assert used == 8
    np.testing.assert_allclose(scores, tables()[1], atol=1e-5)


def test_a_cohort_is_as_wide_as_its_activations_allow(simulated):
    found = simulated["networks"]
    assert 1 < found["width"] < found["width_by_state"] / 2
    assert MEMORY / 4 < found["bytes"] <= MEMORY * backend.layout.ACCELERATOR_FRACTION * 1.05


def test_networks_side_by_side_learn_as_they_do_alone(simulated):
    run = jaxrl.train(CartPole(), PQN(epochs=1), steps=2048, num_envs=64, seeds=203)
    np.testing.assert_allclose(simulated["networks"]["loss"], run.curves[0]["loss"][:, 0], 1e-2)


def test_float64_stays_on_the_host_of_a_tpu(simulated):
    assert simulated["float64"] == [[0], pytest.approx(0.5420, abs=1e-4)]


if __name__ == "__main__":
    jax.config.update("jax_num_cpu_devices", 8)
    jax.default_backend = lambda: "tpu"
    backend.device_memory = backend.layout.device_memory = lambda device: MEMORY
    print(json.dumps({"tables": tables(), "networks": networks(), "float64": float64_devices()}))
