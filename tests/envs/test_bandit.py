import jax
import numpy as np
import pytest
from scipy import stats

from jaxrl import FieldError
from jaxrl.envs import Bandit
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
        Bandit(means=(0, 1))
