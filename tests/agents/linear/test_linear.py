import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxrl
from jaxrl import Box, Transition
from jaxrl.agents import LinearQ, LinearSARSA, QLambda, QLearning, SARSALambda
from jaxrl.components.features import MAX_FEATURES, Fourier, Tiles
from jaxrl.envs import Acrobot, CartPole, FrozenLake, MountainCar, Table
from tests.planning.oracles import random_model

KEY = jax.random.key(0)


@pytest.mark.parametrize(
    ("linear", "table", "num_envs"),
    [
        (LinearQ(lambda_=0), QLearning(), 1),
        pytest.param(LinearQ(lambda_=0), QLearning(), 8, marks=pytest.mark.slow),
        pytest.param(LinearQ(), QLambda(), 1, marks=pytest.mark.slow),
        pytest.param(LinearSARSA(), SARSALambda(), 8, marks=pytest.mark.slow),
    ],
)
def test_one_hot_features_equal_the_table_step_for_step(linear, table, num_envs):
    env, linear = Table.of(random_model(3), time_limit=6), linear.replace(learning_rate_decay=0)

    @jax.jit
    def history(agent):
        def step(member, _):
            member, _ = jaxrl.train_member(env, agent, member, steps=num_envs)
            q = jax.vmap(agent.policy(member.agent_state).q_values)(jnp.arange(env.state_count))
            return member, (member.instances.state, q)

        start = jaxrl.init_member(env, agent, KEY, steps=500 * num_envs, num_envs=num_envs)
        return jax.lax.scan(step, start, length=500)[1]

    ours, theirs = (history(x.replace(learning_rate=0.3, gamma=0.9)) for x in (linear, table))
    np.testing.assert_array_equal(ours[0], theirs[0])
    np.testing.assert_allclose(ours[1], theirs[1], atol=1e-5)
    assert np.abs(ours[1][-1]).max() > 0.5


def for_all_actions(observation):
    return jnp.array([1.0, observation[0]])


def for_each_action(observation):
    return jnp.array([[1.0, observation[0]], [1.0, -observation[0]]])


@pytest.mark.parametrize(
    ("features", "weights", "expected"),
    [
        # Q(s, 1) = 5, max Q(s') = 7: the error is 1 + 3.5 - 5.
        (for_all_actions, [[0, 1], [1, 2]], [[0, 1], [0.95, 1.9]]),
        # Q(s, 1) = -3, max Q(s') = 7: the error is 1 + 3.5 + 3.
        (for_each_action, [1, 2], [1.75, 0.5]),
    ],
)
def test_an_update_with_your_own_features_by_hand(features, weights, expected):
    agent = LinearQ(features=features, learning_rate=0.1, gamma=0.5)
    state = agent.init(KEY, CartPole(), jaxrl.Budget(10, 1))
    state = state._replace(policy=state.policy.replace(weights=jnp.float32(weights)))
    step = Transition(jnp.full(4, 2.0), None, 1, 1.0, jnp.full(4, 3.0), None, False, False)
    memory = jax.tree.map(lambda x: x[None], agent.initial_memory(state))
    steps = jax.tree.map(lambda x: jnp.asarray(x)[None, None], step)
    state, _, _ = jax.jit(agent.learn)(state, memory, steps, ())
    np.testing.assert_allclose(state.policy.weights, expected, rtol=1e-6)


@pytest.mark.parametrize("space", [MountainCar().observation_space, Acrobot().observation_space])
def test_each_tiling_has_one_active_tile_and_near_points_share_more(space):
    tiles = jax.jit(jax.vmap(Tiles(space, tilings=8, tiles=8)))
    shares = np.random.default_rng(0).uniform(0.1, 0.6, (200, *space.shape))

    def at(shift):
        return np.asarray(
            tiles(np.float32(space.low + (shares + shift) * (space.high - space.low)))
        )

    assert at(0).shape[1] <= MAX_FEATURES
    for shift in (-1, 0, 1):
        assert (at(shift).reshape(200, 8, -1).sum(axis=2) == 1).all()
    half_a_tile = np.eye(len(space.low))[0] / 16
    assert ((at(0) * at(half_a_tile)).sum(axis=1) == 4).all()
    assert (at(0) * at(0.2)).sum(axis=1).mean() < 0.05


def test_fourier_features_by_hand():
    basis = Fourier(Box([0, -np.inf], [3, np.inf]), order=1)  # the point is (1/3, 1/2)
    np.testing.assert_allclose(basis(jnp.float32([1, 0])), [1, 0, 0.5, -(0.75**0.5)], atol=1e-6)


@pytest.mark.parametrize(
    ("env", "settings", "message"),
    [
        (FrozenLake(), {"features": "fourier"}, "Try one-hot"),
        (FrozenLake(), {"tilings": 4}, "agent.tilings: has no effect"),
        (CartPole(), {"features": "one-hot"}, "Try tiles"),
        (CartPole(), {"features": "tile"}, "Did you mean 'tiles'"),
        (CartPole(), {"order": 5}, "has no effect with features"),
        (CartPole(), {"features": "fourier", "trace": "replacing"}, "cannot be replacing"),
        (CartPole(), {"features": jnp.sum}, r"should give \[features\]"),
        (CartPole(), {"features": "jax.numpy:clip(min=0)"}, "of the observation alone"),
        (CartPole(), {"features": np.sin}, "agent.features: .* hands a traced value to NumPy"),
        (Acrobot(), {"features": "fourier", "order": 9}, "agent.order: makes more than"),
    ],
)
def test_bad_input_is_refused(env, settings, message):
    with pytest.raises(jaxrl.InputError, match=message):
        jaxrl.train(env, LinearQ(**settings), steps=10)
