import numpy as np
import pytest

from jaxrl.runs import comparison

LAWS = {
    "normal": lambda generator, shape: generator.normal(size=shape),
    "skewed": lambda generator, shape: generator.lognormal(size=shape),
    "all or nothing": lambda generator, shape: 500.0 * (generator.random(shape) < 0.7),
}


def simulate(law, advantages, sweeps):
    """For each sweep, the comparison and the winner's mean in the sweep and on the fresh seeds."""
    generator = np.random.default_rng(0)
    for _ in range(sweeps):
        scores = LAWS[law](generator, (len(advantages), 24)) + np.array(advantages)[:, None]
        first, fresh = scores[:, :8], scores[:, 8:]
        leaders = comparison.rank(dict(enumerate(first)))[:3]
        compared = comparison.compare(first, {point: fresh[point] for point in leaders})
        yield compared, first[leaders[0]].mean(), fresh[compared.ranking[0]].mean()


@pytest.mark.parametrize("law", LAWS)
@pytest.mark.parametrize("points", [2, 16])
@pytest.mark.slow
def test_equal_points_seldom_give_a_clear_winner(law, points):
    assert np.mean([x.clear_winner for x, _, _ in simulate(law, [0] * points, 2000)]) <= 0.05


def test_a_point_that_is_far_ahead_is_found():
    comparisons = [x for x, _, _ in simulate("normal", [0] * 15 + [3], 500)]
    assert np.mean([x.clear_winner and x.ranking[0] == 15 for x in comparisons]) >= 0.95


def test_fresh_seeds_take_out_most_of_the_luck_and_the_interval_covers_the_truth():
    comparisons, swept, fresh = zip(*simulate("normal", [0] * 100, 500), strict=True)
    assert np.mean(fresh) < 0.4 * np.mean(swept)
    assert np.mean([x.interval[0] < 0 < x.interval[1] for x in comparisons]) >= 0.95


def test_a_point_with_a_diverged_member_ranks_below_every_point_without():
    scores = {0: np.array([9, np.nan]), 1: np.array([np.nan] * 2), 2: np.array([1.0, 2])}
    assert comparison.rank(scores) == [2, 0, 1]


def compare(scores):
    return comparison.compare(scores, scores)


def test_a_failure_in_the_sweep_counts_against_a_lead_on_fresh_seeds():
    fresh, steady = {0: np.full(16, 500.0), 1: np.full(16, 480.0)}, np.full(8, 480.0)
    assert comparison.compare({0: np.full(8, 500.0), 1: steady}, fresh).clear_winner
    assert not comparison.compare({0: np.array([500.0] * 7 + [0]), 1: steady}, fresh).clear_winner


def test_rounding_is_no_lead_and_divergence_is_no_win():
    ones, sick = np.ones(8), np.array([9] * 7 + [np.nan])
    assert not compare({0: ones, 1: ones + 1e-13}).clear_winner
    assert not compare({0: sick, 1: sick - 5}).clear_winner
    assert compare({0: ones * np.nan, 1: ones}).clear_winner
