import jax
import numpy as np
import pytest
from scipy import stats

import jaxrl
from jaxrl import FieldError
from jaxrl.agents import Random
from jaxrl.envs import Bandit, BernoulliBandit
from tests.probes import record


def test_each_arm_pays_its_own_normal_law():
    steps = record(Bandit(arms=2, means=(-1, 3), reward_std=0.5), 20, num_envs=200)
    for arm, mean in enumerate((-1, 3)):
        assert stats.kstest(steps.reward[steps.action == arm], stats.norm(mean, 0.5).cdf)[1] > 0.01
    assert not steps.ended.any()


def test_drawn_means_are_standard_normal():
    assert stats.kstest(Bandit(arms=5000).draw(jax.random.key(0)).means, "norm").pvalue > 0.01


def test_a_member_keeps_its_arms_in_all_instances_and_another_has_others():
    first, second = (record(Bandit(arms=3, reward_std=0), 10, 10, seed) for seed in (0, 1))
    assert len(np.unique(first.reward)) == 3
    assert not set(first.reward.flat) & set(second.reward.flat)


def test_the_means_must_match_the_arms():
    with pytest.raises(FieldError, match="arms=2"):
        Bandit(arms=3, means=(0, 1))
    with pytest.raises(FieldError, match="less than or equal to 1"):
        BernoulliBandit(means=(0, 2))


def test_coins_pay_with_their_own_chances_which_are_drawn_uniformly():
    steps = record(BernoulliBandit(means=(0.1, 0.7)), 100, num_envs=200)
    assert set(steps.reward.flat) == {0, 1}
    assert [steps.reward[steps.action == arm].mean() for arm in (0, 1)] == pytest.approx(
        [0.1, 0.7], abs=0.015
    )
    drawn = BernoulliBandit(arms=5000).draw(jax.random.key(0)).means
    assert stats.kstest(drawn, "uniform").pvalue > 0.01


@pytest.mark.slow
def test_drifting_means_take_a_random_walk():
    steps = record(Bandit(means=(5,), drift=0.1, reward_std=0), 26, num_envs=500)
    assert stats.kstest(steps.reward[25], stats.norm(5, 0.5).cdf).pvalue > 0.01
    member, _ = jaxrl.train_member(
        BernoulliBandit(drift=0.3), Random(), jax.random.key(0), steps=5000, num_envs=100
    )
    assert stats.kstest(member.instances.state.value.ravel(), "uniform").pvalue > 0.01


def test_regret_adds_up_the_reward_that_the_wrong_arm_lost():
    run = jaxrl.train(Bandit(means=(1, 3), reward_std=0), Random(), steps=100, curve_points=10)
    curves = run.curves[0]
    np.testing.assert_allclose(curves["reward"], 1 + 2 * curves["best_arm"], rtol=1e-6)
    np.testing.assert_allclose(
        curves["cumulative_regret"], np.cumsum(10 * (3 - curves["reward"]), 1), atol=1e-4
    )
