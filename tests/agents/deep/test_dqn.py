import chex
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
import rlax

import jaxrl
from jaxrl.agents import DQN
from jaxrl.components.n_step import Experience
from jaxrl.envs import CartPole, Table

SMALL = DQN(hidden_sizes=(16,), batch_size=16, buffer_size=1000, learning_starts=32, gamma=0.9)
SMALL = SMALL.replace(n_step=3, extended=False, reward_scale=0.1, standardize=False)
KEY = jax.random.key(0)


@pytest.mark.parametrize(("double", "delta"), [(False, 0.3), (True, None)])
def test_the_loss_and_its_gradient_agree_with_rlax(double, delta):
    agent = SMALL.replace(double=double, reward_scale=0.5, huber_delta=delta)
    state, other = (
        agent.init(jax.random.key(seed), CartPole(), jaxrl.Budget(1000, 4)) for seed in (0, 1)
    )
    state = state._replace(target=other.target)
    generator = np.random.default_rng(0)
    observations = jnp.float32(generator.normal(size=(2, 64, 4)))
    actions, ends = generator.integers(2, size=(2, 64))
    rewards, discounts = jnp.float32(generator.normal(size=64)), jnp.float32(0.9 * ends)
    batch = Experience(observations[0], actions, rewards, discounts, observations[1], None, None)

    def expected(params):
        q = jax.vmap(state.online.module.apply, (None, 0))
        step = q(params, observations[0]), actions, 0.5 * rewards, discounts
        following = [q(other.online.params, observations[1])] + [
            q(params, observations[1])
        ] * double
        errors = jax.vmap(rlax.double_q_learning if double else rlax.q_learning)(*step, *following)
        return jnp.mean(rlax.huber_loss(errors, delta) if delta else rlax.l2_loss(errors))

    def loss(params):
        networks = state.online.module.bind(params), state.target.bind(state.online)
        scaled = batch._replace(reward=0.5 * rewards)
        return jnp.mean(jax.vmap(lambda item: agent.loss(*networks, item)[0])(scaled))

    chex.assert_trees_all_close(
        jax.jit(jax.value_and_grad(loss))(state.online.params),
        jax.jit(jax.value_and_grad(expected))(state.online.params),
        atol=1e-6,
    )


@pytest.mark.slow
def test_the_loss_curve_has_a_gap_before_the_first_update():
    agent = SMALL.replace(learning_starts=64)
    _, curves = jax.jit(
        lambda: jaxrl.train_member(CartPole(), agent, KEY, steps=96, curve_points=3)
    )()
    assert np.isnan(curves["loss"]).tolist() == [True, False, False]


def history(agent, rollouts):
    """The agent's state after each rollout of 16 steps."""
    start = jax.jit(lambda: jaxrl.init_member(CartPole(), agent, KEY, steps=16 * rollouts))()

    def collect(member, _):
        member, _ = jaxrl.train_member(CartPole(), agent, member, steps=16)
        return member, member.agent_state

    return jax.lax.scan(collect, start, length=rollouts)[1]


def weights(params):
    return np.asarray(params["params"]["Dense_0"]["kernel"])


def test_a_period_alone_gives_hard_copies_and_updates_wait_for_their_start():
    agent = SMALL.replace(target_period=40, learning_starts=64, updates=3)
    states = history(agent, 11)
    copied = (weights(states.online.params) == weights(states.target.params)).all(axis=(1, 2))
    assert np.flatnonzero(copied).tolist() == [0, 1, 2, 4, 7, 9]  # at 80, 128 and 160 steps
    counts = optax.tree.get(states.online.optimizer_state, "count")
    assert counts.tolist() == [0, 0, 0, *range(3, 25, 3)]


@pytest.mark.slow
@pytest.mark.parametrize(("given", "tau"), [(0.25, 0.25), (None, 0.02)])
def test_a_polyak_target_moves_by_tau(given, tau):
    states = history(SMALL.replace(target_step_size=given), 8)
    online, target = weights(states.online.params), weights(states.target.params)
    np.testing.assert_allclose(target[1:], (1 - tau) * target[:-1] + tau * online[1:], atol=1e-6)
    assert not np.allclose(online[-1], target[-1])


@pytest.mark.slow
def test_the_first_step_of_adam_is_the_decayed_learning_rate():
    agent = SMALL.replace(learning_starts=80, learning_rate=0.01, learning_rate_decay=0.5)
    online = weights(history(agent, 8).online.params)
    assert np.abs(online[4] - online[3]).max() == pytest.approx(0.01 * (1 - 0.5 * 4 / 8), rel=1e-3)


@pytest.mark.parametrize(("steps", "epsilon"), [(0, 0.8), (250, 0.5), (900, 0.2)])
def test_epsilon_decays_over_its_fraction_of_the_steps(steps, epsilon):
    agent = SMALL.replace(epsilon_start=0.8, epsilon=0.2, epsilon_decay=0.5)
    state = agent.init(KEY, CartPole(), jaxrl.Budget(1000, 1))
    state = state._replace(clock=state.clock.advance(steps))
    act = jax.vmap(lambda noise: agent.act(state, (), jnp.ones(4), None, (noise, None))[1])
    assert np.bincount(act((jnp.arange(100) + 0.5) / 100)).min() == round(50 * epsilon)


def test_an_exploring_action_is_held_for_a_geometric_time_unless_it_is_illegal():
    agent = SMALL.replace(extended=True, hold=0.75, epsilon=0.2, epsilon_decay=0)
    state = agent.init(KEY, CartPole(), jaxrl.Budget(1000, 1))
    draws = tuple(jax.random.uniform(KEY, (2, 40_000)))

    @jax.jit
    def act(held, mask):
        return jax.vmap(lambda x: agent.act(state, held, jnp.ones(4), mask, x))(draws)

    # Both actions are held equally often: the greedy one too, when it was chosen at random.
    memory, _ = act(-1, jnp.bool([1, 1]))
    np.testing.assert_allclose(np.bincount(memory + 1) / 40_000, [0.85, 0.075, 0.075], atol=0.005)
    memory, action = act(1, jnp.bool([1, 1]))
    assert action.all() and np.mean(memory == 1) == pytest.approx(0.75, abs=0.01)
    assert not act(1, jnp.bool([1, 0]))[1].any()


def test_online_q_iteration_is_one_gradient_step_on_the_latest_transition():
    agent = DQN(replay=False, target_network=False, n_step=1, hidden_sizes=(), reward_scale=1)
    agent = agent.replace(optimizer=optax.sgd(0.1), gamma=0.5)
    state = agent.init(KEY, jaxrl.envs.SixCells(), jaxrl.Budget(10, 1))
    step = jaxrl.Transition(3, None, 2, 1.0, 4, None, False, False)
    steps = jax.tree.map(lambda x: jnp.asarray(x)[None, None], step)
    before, after = map(agent.policy, (state, jax.jit(agent.learn)(state, (), steps, ())[0]))
    error = 1 + 0.5 * before.q_values(4).max() - before.q_values(3)[2]
    moved = after.q_values(3) - before.q_values(3)  # by a weight and by a bias
    np.testing.assert_allclose(moved, [0, 0, 2 * 0.1 * error, 0], atol=1e-6)


@pytest.mark.slow
def test_double_dqn_overestimates_less():
    # Ten actions in each of four states all pay -1 or 1 at random, so Q* is 0 throughout.
    following = np.broadcast_to(np.arange(4), (4, 10, 4))
    env = Table.of(jaxrl.FiniteModel.from_outcomes(following, 0.25, [[[-1, 1, 1, -1]]]))
    exact = jaxrl.solve(env, gamma=0.9).q
    agent = DQN(gamma=0.9, n_step=1, reward_scale=1, learning_rate_decay=0)
    agent = agent.replace(
        batch_size=32, epsilon=1, extended=False, target_period=800, target_step_size=1
    )
    run = jaxrl.train(
        env, agent, steps=50_000, seeds=8, confirm_points=0, sweep={"agent.double": [False, True]}
    )

    def excess(policy):
        return jnp.mean(jax.vmap(policy.q_values)(jnp.arange(4)) - exact)

    plain, double = map(jax.vmap(excess), run.policies)
    print("overestimation", plain.mean(), double.mean())
    assert (double < plain).all()
    assert double.mean() < 0.75 * plain.mean()
