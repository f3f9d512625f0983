"""Subclasses of DQN that are written from public names alone."""

import runpy
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import rlax

import jaxrl
from jaxrl.agents import DQN
from jaxrl.components.n_step import Experience
from jaxrl.envs import CartPole, RecyclingRobot

EXAMPLES = Path(__file__).parents[3] / "examples"
VARIANTS = {
    "munchausen_dqn": "MunchausenDQN",
    "qr_dqn": "QRDQN",
    "recent_replay_dqn": "RecentReplayDQN",
}
KEY = jax.random.key(0)


def variant(name):
    return runpy.run_path(str(EXAMPLES / f"{name}.py"))[VARIANTS[name]]


@pytest.mark.slow
@pytest.mark.parametrize("name", VARIANTS)
def test_an_example_is_short_and_learns_the_cart_pole(name):
    assert len((EXAMPLES / f"{name}.py").read_text().splitlines()) < 60
    settings = {"steps": 100_000, "seeds": 3, "seed": 2027, "evaluation": {"baseline": False}}
    run = jaxrl.train(CartPole(), variant(name)(), **settings)
    assert np.median(run.summary["points"][0]["scores"]) >= 400


def test_the_munchausen_target_leaves_out_the_illegal_actions_of_both_states():
    agent = variant("munchausen_dqn")(tau=1.0, alpha=0.5)
    q = jnp.log(jnp.float32([[3, 1, 99], [99, 2, 5]]))
    item = Experience(0, 0, 2.0, 0.5, 1, next_mask=jnp.bool([0, 1, 1]), mask=jnp.bool([1, 1, 0]))
    expected = 2 + 0.5 * np.log(3 / 4) + 0.5 * np.log(7)
    assert agent.td_target(None, lambda x: q[x], item) == pytest.approx(expected)


def test_the_quantile_loss_agrees_with_rlax():
    agent = variant("qr_dqn")(quantiles=5, hidden_sizes=(), reward_scale=1)
    module = agent.build_network(CartPole())
    online, target = (module.bind(module.init(x, jnp.ones(4))) for x in jax.random.split(KEY))
    first, second = jnp.float32([[1, -2, 0.2, 3], [-1, 1, 0.1, 2]])
    with jax.numpy_rank_promotion("allow"):
        expected = rlax.quantile_q_learning(
            *(online.quantiles(first).T, (jnp.arange(5) + 0.5) / 5, 1, 0.3, 0.9),
            *(online.quantiles(second).T, target.quantiles(second).T),
            huber_param=1.0,
        )
    item = Experience(first, 1, 0.3, 0.9, second, None, None)
    assert agent.loss(online, target, item)[0] == pytest.approx(float(expected), rel=1e-5)


def vector_target(self, online, target, item):
    return item.reward + target(item.next_observation)


def lone_loss(self, online, target, item):
    return online(item.observation).sum()


def column_weights(self, buffer, noise, clock):
    return DQN.sample(self, buffer, noise, clock)._replace(weights=jnp.ones((self.batch_size, 1)))


@pytest.mark.parametrize(
    ("name", "method"),
    [("td_target", vector_target), ("loss", lone_loss), ("sample", column_weights)],
)
def test_an_override_that_returns_a_wrong_shape_is_named(name, method):
    agent = type("Variant", (DQN,), {name: method})(hidden_sizes=(), prioritized=True)
    with pytest.raises(jaxrl.InputError, match=f"`{name}` should"):
        jaxrl.train(CartPole(), agent, steps=2000)


def test_a_replayed_experience_has_the_legal_actions_of_both_its_states():
    env, agent = RecyclingRobot(), DQN(hidden_sizes=(), batch_size=4, learning_starts=0, n_step=2)
    member, _ = jax.jit(lambda: jaxrl.train_member(env, agent, KEY, steps=256))()
    items = member.agent_state.buffer.by_age(jnp.arange(200)).experiences
    legal = jaxrl.model_of(env).mask
    assert (items.mask != items.next_mask).any()
    np.testing.assert_array_equal(items.mask, legal[items.observation])
    np.testing.assert_array_equal(items.next_mask, legal[items.next_observation])
