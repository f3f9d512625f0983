"""Two processes, each compiling for itself, give the same bits. A GPU has to be told to."""

import hashlib
import os
import subprocess
import sys

import jax
import pytest

import jaxrl
from jaxrl.agents import DQN, QLearning
from jaxrl.envs import Catch, FourRooms

pytestmark = pytest.mark.slow
SEEDS = 4
RUNS = {
    # Hundreds of instances add their targets into the same entries.
    "table": (FourRooms(slip=0.2), QLearning(), {"steps": 2**18, "num_envs": 512}),
    "network": (Catch(), DQN(prioritized=True, buffer_size=2000), {"steps": 3200}),
}


@pytest.mark.parametrize("name", RUNS)
def test_another_process_learns_the_same_bits(name):
    environment = os.environ | {"JAX_ENABLE_COMPILATION_CACHE": "false"}
    command = sys.executable, __file__, name
    first, second = (subprocess.check_output(command, env=environment).split() for _ in range(2))
    assert first == second
    assert len(set(first)) == SEEDS


if __name__ == "__main__":
    env, agent, settings = RUNS[sys.argv[1]]
    run = jaxrl.train(env, agent, seeds=SEEDS, evaluation={"baseline": False}, **settings)
    for seed in range(SEEDS):
        leaves = jax.device_get(jax.tree.leaves(run.policy(seed=seed)))
        print(hashlib.sha256(b"".join(x.tobytes() for x in leaves)).hexdigest())
