import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxrl
from jaxrl import agents, envs
from jaxrl.agents.random import RandomPolicy
from jaxrl.components.normalization import Standardizer
from jaxrl.components.policies import TablePolicy

KEY = jax.random.key(0)
WITHOUT_JAXRL = """
import sys
sys.modules.update(dict.fromkeys(["jaxrl", "flax", "optax"]))  # importing them now fails
import jax, numpy as np
policy = jax.export.deserialize(bytearray(open("policy.jax", "rb").read()))
arguments = list(np.load("arguments.npz").values())
batches = [policy.call(*(x[rows] for x in arguments)) for rows in np.s_[:1, 1:]]
np.save("actions.npy", np.concatenate(batches))
"""


@pytest.mark.parametrize(
    ("env", "agent"),
    [
        (envs.CartPole(), agents.DQN(dueling=True)),
        pytest.param(envs.FrameStack.around(envs.Catch()), agents.PQN(), marks=pytest.mark.slow),
        pytest.param(envs.Pendulum(), agents.DDPG(), marks=pytest.mark.slow),
        pytest.param(envs.Inventory(), agents.NFQ(), marks=pytest.mark.slow),
        pytest.param(envs.CartPole(), agents.LinearQ(features="fourier"), marks=pytest.mark.slow),
    ],
    ids=lambda x: type(x).__name__,
)
def test_the_same_actions_without_jaxrl(env, agent, tmp_path):
    policy = jax.jit(lambda: agent.policy(agent.init(KEY, env, jaxrl.Budget(1024, 1))))()
    generator, data = np.random.default_rng(0), jaxrl.collect(env, steps=200)
    policy = jax.tree.map(
        lambda x: np.float32(x + generator.normal(0, 0.1, x.shape) * (x.ndim > 0)), policy
    )
    policy = jax.tree.map(
        lambda x: x.update(data["observation"]) if isinstance(x, Standardizer) else x,
        policy,
        is_leaf=lambda x: isinstance(x, Standardizer),
    )
    (tmp_path / "policy.jax").write_bytes(jaxrl.export_policy(env, policy).serialize())
    assert b".py" not in (tmp_path / "policy.jax").read_bytes()  # nor any folder of the writer's
    np.savez(tmp_path / "arguments.npz", *(data[x] for x in ("observation", "mask") if x in data))
    subprocess.run([sys.executable, "-c", WITHOUT_JAXRL], cwd=tmp_path, check=True)
    expected = jax.jit(jax.vmap(policy, (0, 0, None)))(data["observation"], data.get("mask"), KEY)
    np.testing.assert_allclose(np.load(tmp_path / "actions.npy"), expected, atol=1e-5)
    assert len(np.unique(expected)) > 1


def test_ties_and_random_policies():
    env, states = envs.SixCells(), np.zeros(100, np.int32)
    keys = jax.random.split(KEY, 100)
    tied = TablePolicy(jnp.tile(jnp.float32([0, 1, 1, 0]), (6, 1)))
    assert set(jaxrl.export_policy(env, tied, keys=False).call(states).tolist()) == {1}
    for policy, asked in ((tied, True), (RandomPolicy(env.action_space), False)):
        actions = jaxrl.export_policy(env, policy, keys=asked).call(
            states, jax.random.key_data(keys)
        )
        np.testing.assert_array_equal(actions, jax.vmap(policy, (0, None, 0))(states, None, keys))


@pytest.mark.parametrize("wrapped", [False, True], ids=["with a model", "without"])
def test_an_export_takes_keys_where_its_score_depends_on_ties(wrapped):
    env = envs.FrameStack.around(envs.SixCells(), frames=1) if wrapped else envs.SixCells()
    best = jnp.float32(jaxrl.solve(envs.SixCells()).q)  # whose ties are between equal paths
    untrained = jaxrl.export_policy(env, TablePolicy(0 * best))
    assert [x.dtype for x in untrained.in_avals] == [np.int32, np.uint32]
    assert len(jaxrl.export_policy(env, TablePolicy(best)).in_avals) == 1


@pytest.mark.slow
def test_an_environment_that_draws_its_problem_is_exported():
    class Drawn(envs.SixCells):
        def draw(self, key):
            return self.replace(goal_reward=1 + jax.random.uniform(key))

    member = jaxrl.train(Drawn(), agents.QLearning(), steps=1, seeds=1).member()
    assert not member.env.is_drawn  # so a video, too, is of the member's own problem
    value = jaxrl.evaluate_policy(member.env, member.policy, horizon=member.env.step_limit)
    assert value.start_value == pytest.approx(member.score)
    for env in (member.env, Drawn()):
        assert len(jaxrl.export_policy(env, member.policy).in_avals) == 2
    assert len(jaxrl.export_policy(envs.Bandit(arms=4), TablePolicy(jnp.eye(1, 4))).in_avals) == 1
