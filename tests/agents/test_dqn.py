import chex
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
import rlax

import jaxrl
from jaxrl.agents import DQN
from jaxrl.agents.n_step import Experience
from jaxrl.envs import CartPole
from tests.probes import Forbidden, OneState

SMALL = DQN(hidden_sizes=(16,), batch_size=16, buffer_size=1000, learning_starts=32, gamma=0.9)
QUICK = SMALL.replace(learning_rate=0.02, target_step_size=0.2)
KEY = jax.random.key(0)


@pytest.mark.parametrize("n_step", [1, 3])
def test_values_bootstrap_through_a_time_limit_and_not_through_a_termination(n_step):
    run = jaxrl.train(
        OneState(),
        QUICK.replace(n_step=n_step),
        steps=16_000,
        seeds=1,
        sweep={"env.ends_at": [9, 1]},
    )
    values = [run.policy(point).q_values(0)[0] for point in (0, 1)]
    np.testing.assert_allclose(values, [10, 1], rtol=0.01)


@pytest.mark.parametrize("double", [False, True])
def test_masks_hold_in_the_choice_and_in_the_maximum(double):
    # Without hidden layers to share, a first step's bias alone would make action 2 look best.
    agent = QUICK.replace(n_step=1, double=double, epsilon=0.5)
    run = jaxrl.train(Forbidden(), agent, steps=16_000, seeds=1)
    np.testing.assert_allclose(run.policy().q_values(0), [0.9, 1.9, 2.9], atol=0.02)
    assert run.summary["points"][0]["scores"] == [3]
    assert not run.curves[0]["illegal"].any()


@pytest.mark.parametrize("double", [False, True])
def test_the_loss_and_its_gradient_agree_with_rlax(double):
    agent = SMALL.replace(double=double, reward_scale=0.5, huber_delta=0.3)
    state, other = (
        agent.init(jax.random.key(seed), CartPole(), jaxrl.Budget(1000, 4)) for seed in (0, 1)
    )
    state = state.replace(target_params=other.params)
    generator = np.random.default_rng(0)
    observations = jnp.float32(generator.normal(size=(2, 64, 4)))
    actions, ends = generator.integers(2, size=(2, 64))
    rewards, discounts = jnp.float32(generator.normal(size=64)), jnp.float32(0.9 * ends)
    batch = Experience(observations[0], actions, rewards, discounts, observations[1], None)

    def expected(params):
        q = jax.vmap(state.network.apply, (None, 0))
        step = q(params, observations[0]), actions, 0.5 * rewards, discounts
        following = [q(other.params, observations[1])] + [q(params, observations[1])] * double
        errors = jax.vmap(rlax.double_q_learning if double else rlax.q_learning)(*step, *following)
        return jnp.mean(rlax.huber_loss(errors, 0.3))

    chex.assert_trees_all_close(
        jax.jit(jax.value_and_grad(agent._loss))(state.params, state, batch),
        jax.jit(jax.value_and_grad(expected))(state.params),
        atol=1e-6,
    )


def test_the_loss_curve_has_a_gap_before_the_first_update():
    _, curves = jaxrl.train_member(
        CartPole(), SMALL.replace(learning_starts=64), KEY, steps=96, curve_points=3
    )
    assert np.isnan(curves["loss"]).tolist() == [True, False, False]


def history(agent, collections):
    """The agent's state after each collection of 16 steps."""
    start = jaxrl.init_member(CartPole(), agent, KEY, steps=16 * collections)

    def collect(member, _):
        member, _ = jaxrl.train_member(CartPole(), agent, member, steps=16)
        return member, member.agent_state

    return jax.lax.scan(collect, start, length=collections)[1]


def weights(params):
    return np.asarray(params["params"]["Dense_0"]["kernel"])


def test_hard_copies_come_once_a_period_and_updates_wait_for_their_start():
    agent = SMALL.replace(target_period=40, target_step_size=1, learning_starts=64, updates=3)
    states = history(agent, 11)
    copied = (weights(states.params) == weights(states.target_params)).all(axis=(1, 2))
    assert np.flatnonzero(copied).tolist() == [0, 1, 2, 4, 7, 9]  # at 80, 128 and 160 steps
    counts = optax.tree.get(states.optimizer_state, "count")
    assert counts.tolist() == [0, 0, 0, *range(3, 25, 3)]


def test_a_polyak_target_moves_by_its_share():
    states = history(SMALL.replace(target_step_size=0.25), 8)
    online, target = weights(states.params), weights(states.target_params)
    np.testing.assert_allclose(target[1:], 0.75 * target[:-1] + 0.25 * online[1:], atol=1e-6)
    assert not np.allclose(online[-1], target[-1])


def test_the_first_step_of_adam_is_the_decayed_learning_rate():
    agent = SMALL.replace(learning_starts=80, learning_rate=0.01, learning_rate_decay=0.5)
    online = weights(history(agent, 8).params)
    assert np.abs(online[4] - online[3]).max() == pytest.approx(0.01 * (1 - 0.5 * 4 / 8), rel=1e-3)


@pytest.mark.parametrize(("steps", "epsilon"), [(0, 0.8), (250, 0.5), (900, 0.2)])
def test_epsilon_decays_over_its_share_of_the_steps(steps, epsilon):
    agent = SMALL.replace(epsilon_start=0.8, epsilon=0.2, epsilon_decay=0.5)
    state = agent.init(KEY, CartPole(), jaxrl.Budget(1000, 1))
    state = state.replace(clock=state.clock.advance(steps))
    act = jax.vmap(lambda noise: agent.act(state, (), jnp.ones(4), None, noise)[1])
    assert np.bincount(act((jnp.arange(100) + 0.5) / 100)).min() == round(50 * epsilon)
