import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import linen as nn
from scipy import stats

import jaxrl
from jaxrl import Box, Budget, InputError, Outcome, agents, envs
from jaxrl.agents.random import RandomPolicy
from tests.probes import Counter

KEY = jax.random.key(0)


@pytest.mark.parametrize(
    ("env", "agent"),
    [
        (envs.CartPole(), agents.DQN(dueling=True)),
        (envs.FrozenLake(), agents.QLearning()),
        pytest.param(envs.Catch(), agents.PQN(), marks=pytest.mark.slow),
        pytest.param(envs.CartPole(), agents.LinearQ(), marks=pytest.mark.slow),
        pytest.param(envs.TicTacToe(), agents.TDGammon(), marks=pytest.mark.slow),
    ],
    ids=lambda x: type(x).__name__,
)
def test_a_batch_gives_what_each_observation_does(env, agent):
    policy = jax.jit(lambda: agent.policy(agent.init(KEY, env, Budget(1024, 1))))()
    generator, space = np.random.default_rng(0), env.observation_space
    policy = jax.tree.map(
        lambda x: x + np.float32(generator.normal(size=x.shape)) if x.ndim else x, policy
    )
    batch = generator.uniform(0, 4, (4, *space.shape)).astype(space.dtype)

    @jax.jit
    def both(batch):
        one_by_one = jax.vmap(policy.q_values)(batch)
        return policy.q_values(batch), one_by_one, policy(batch, None, KEY)

    together, one_by_one, actions = both(batch)
    np.testing.assert_allclose(together, one_by_one, rtol=1e-4, atol=1e-5)
    assert (one_by_one[np.arange(4), actions] == one_by_one.max(axis=1)).all()
    with pytest.raises(InputError, match="An observation"):
        policy.q_values(np.zeros(3) if space.shape else space.n)


class Narrow(nn.Module):
    stored: str

    @nn.compact
    def __call__(self, observation):
        return nn.Dense(2, dtype=jnp.bfloat16, param_dtype=self.stored)(observation)


def test_a_network_may_compute_in_bfloat16_but_not_keep_its_parameters_so():
    def train(stored):
        agent = agents.DQN(network=Narrow(stored))
        return jax.eval_shape(lambda: jaxrl.train_member(envs.CartPole(), agent, KEY, steps=2000))

    assert train("float32")[1]["loss"].dtype == jnp.float32
    with pytest.raises(InputError, match="has bfloat16 parameters"):
        train("bfloat16")


@pytest.mark.parametrize(
    ("low", "high", "dtype"), [(0, 3, np.int32), (-2, 1, np.int8), (252, 255, np.uint8)]
)
def test_random_integers_reach_both_bounds_equally_often(low, high, dtype):
    actions = RandomPolicy(Box(low, high, (4000,), dtype))(0, None, KEY)
    values, counts = np.unique(actions, return_counts=True)
    assert (values.tolist(), actions.dtype) == (list(range(low, high + 1)), dtype)
    assert stats.chisquare(counts).pvalue > 0.01


class Aiming(Counter):
    """One step. The first element of the action should be the observation, and the second -15."""

    observation_space = Box(0, 1, ())

    def reset(self, noise):
        return jax.random.uniform(noise)

    def step(self, state, action, noise):
        return state, Outcome(-((action[0] - state) ** 2) - ((action[1] + 15) / 20) ** 2, True)


@pytest.mark.slow
@pytest.mark.parametrize("agent", [agents.DDPG, agents.NAF])
@pytest.mark.parametrize("fixed", [[5], [0, -3]])
def test_a_fixed_element_of_an_action_spoils_no_other(agent, fixed):
    class Fixed(Aiming):
        action_space = Box([0, -30, *fixed], [1, -10, *fixed])

    run = jaxrl.train(Fixed(), agent(reward_scale=1), steps=30_000, seeds=3)
    assert run.summary["points"][0]["mean"] > -0.005  # with that element free, DDPG has -0.002
    np.testing.assert_array_equal(run.policy()(0.0, None, KEY)[2:], fixed)
