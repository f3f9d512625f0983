import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from jaxrl.runs.statistics import band, interquartile_mean, t_interval, wilson_interval


def test_the_interval_is_over_seeds():
    # The mean is 20, its standard error 20, and Student's quantile for 4 degrees 2.776445.
    assert t_interval(np.float64([0, 0, 0, 0, 100])) == pytest.approx((-35.5289, 75.5289))
    assert t_interval(np.float64([3])) is None


@given(st.lists(st.floats(-100, 100), min_size=1, max_size=13))
def test_the_interquartile_mean_agrees_with_scipy(scores):
    assert interquartile_mean(np.array(scores)) == pytest.approx(
        stats.trim_mean(scores, 0.25), abs=1e-9
    )


def test_a_band_is_the_interval_of_the_seeds_that_have_a_value():
    mean, margin = band(np.array([[1, 1, np.nan], [2, np.nan, np.nan], [6, np.nan, np.nan]]))
    np.testing.assert_equal(mean, [3, 1, np.nan])
    np.testing.assert_allclose(margin, [2.6458 / 3**0.5 * 4.30265, np.nan, np.nan], rtol=1e-4)


@given(st.integers(0, 50), st.integers(1, 50))
def test_wilson_agrees_with_scipy(failures, successes):
    expected = stats.binomtest(successes, successes + failures).proportion_ci(method="wilson")
    assert wilson_interval(successes, successes + failures) == pytest.approx(tuple(expected))
