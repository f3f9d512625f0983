import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import linen as nn

import jaxrl
from jaxrl import Transition
from jaxrl.agents import PQN
from jaxrl.agents.deep.pqn import permutations
from jaxrl.envs import CartPole
from tests.probes import Counter


class TenTimes(nn.Module):
    @nn.compact
    def __call__(self, observation):
        return self.param("factor", lambda key: 10.0) * observation


@pytest.mark.parametrize(
    ("terminated", "truncated", "expected"),
    [(0, 0, [18.3475, 28.55, 39]), (0, 1, [14.5, 20, 39]), (1, 0, [6.4, 2, 39])],
)
def test_returns_stop_at_the_end_of_an_episode(terminated, truncated, expected):
    agent = PQN(network=TenTimes, gamma=0.9, lambda_=0.5, reward_scale=1)
    state = agent.init(jax.random.key(0), Counter(), jaxrl.Budget(3, 1))
    flags = jnp.bool([0, terminated, 0]), jnp.bool([0, truncated, 0])
    steps = Transition(
        None, None, None, jnp.float32([1, 2, 3]), jnp.float32([1, 2, 4]), None, *flags
    )
    np.testing.assert_allclose(agent.returns(state, steps), expected, rtol=1e-6)


@pytest.mark.parametrize("count", [1, 4, 5])
def test_a_shuffle_puts_each_sample_in_each_place_alike(count):
    bits = np.random.default_rng(0).integers(2**32, size=(4000, count), dtype=np.uint32)
    orders = np.asarray(jax.jit(permutations)(bits))
    assert (np.sort(orders) == np.arange(count)).all()
    shares = (orders[..., None] == np.arange(count)).mean(axis=0)
    np.testing.assert_allclose(shares, 1 / count, atol=0.025)


def test_minibatches_must_divide_a_rollout():
    with pytest.raises(jaxrl.InputError, match="7 does not divide the 1024 steps"):
        jaxrl.train(CartPole(), PQN(minibatches=7), steps=2000)
