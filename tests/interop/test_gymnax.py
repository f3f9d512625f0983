import jax
import numpy as np
import pytest

import jaxrl
from tests.probes import record

pytestmark = [pytest.mark.gymnax, pytest.mark.slow]


@pytest.mark.parametrize(
    "name",
    [
        *(f"{x}-MinAtar" for x in ("Asterix", "Breakout", "Freeway", "Seaquest", "SpaceInvaders")),
        *(f"{x}-bsuite" for x in ("Catch", "DeepSea", "DiscountingChain", "MemoryChain")),
        *("UmbrellaChain-bsuite", "SimpleBandit-bsuite", "Pendulum-v1", "FrozenLake-misc"),
    ],
)
def test_they_keep_the_contract(name):
    env = jaxrl.make_env(f"gymnax:{name}")
    jaxrl.check_env(env, steps=400)
    assert env.observation_space.dtype == np.uint8 or "MinAtar" not in name


def test_terminations_and_time_limits_stay_apart():
    steps = record(jaxrl.make_env("gymnax:CartPole-v1", time_limit=15), 200)
    fallen = np.abs(steps.next_observation[..., 2]) > np.radians(12)
    np.testing.assert_array_equal(steps.terminated, fallen)
    assert steps.terminated.any() and steps.truncated.any()
    idle = record(jaxrl.make_env("gymnax:MountainCar-v0"), 200)
    assert idle.truncated[:, 0].tolist() == [False] * 199 + [True] and not idle.terminated.any()


def test_parameters_are_fields_and_huge_bounds_count_as_none():
    env = jaxrl.make_env("gymnax:CartPole-v1", force_mag=20.0)
    assert env.observation_space.bounded.tolist() == [True, False, True, False]
    state, ours = env.reset(key := jax.random.key(0)), jaxrl.envs.CartPole(force=20)
    expected, _ = ours.step(tuple(env.observe(state)), 1, ())
    np.testing.assert_allclose(env.observe(env.step(state, 1, key)[0]), expected, atol=1e-6)


def test_the_spaces_follow_the_parameters():
    env = jaxrl.make_env("gymnax:Pendulum-v1", max_torque=5.0, max_speed=20.0)
    assert (env.action_space.high[0], env.observation_space.high[2]) == (5, 20)
    jaxrl.check_env(env)


def test_a_run_is_stored_by_name(tmp_path):
    env = jaxrl.make_env("gymnax:DeepSea-bsuite(size=4)+frame-stack", frames=2)
    jaxrl.train(env, jaxrl.agents.DQN(), steps=8000, seeds=1, out=tmp_path)
    assert jaxrl.load(tmp_path).evaluate()["mean"] == pytest.approx(0.99)
    with pytest.raises(jaxrl.InputError, match="Did you mean 'Breakout-MinAtar'"):
        jaxrl.make_env("gymnax:breakout-minatar")


def test_the_preset_learns_breakout():
    (point,) = jaxrl.train("breakout-dqn", seeds=2, seed=2027).summary["points"]
    assert point["mean"] >= 10 * point["baseline"]


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [("masscart", "cart_mass"), ("masspole", "pole_mass"), ("length", "pole_half_length")],
)
def test_a_parameter_moves_those_that_follow_from_it(theirs, ours):
    env = jaxrl.make_env("gymnax:CartPole-v1", **{theirs: 2.0})
    state = env.reset(key := jax.random.key(0))
    expected, _ = jaxrl.envs.CartPole(**{ours: 2}).step(tuple(env.observe(state)), 1, ())
    np.testing.assert_allclose(env.observe(env.step(state, 1, key)[0]), expected, atol=1e-6)


def test_a_parameter_that_is_never_read_is_refused():
    with pytest.raises(jaxrl.InputError, match="masscart: has no effect"):
        jaxrl.make_env("gymnax:CartPole-v1", masscart=2.0, total_mass=1.5)
