import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from jaxrl.runs.statistics import t_interval, wilson_interval


def test_the_interval_is_over_seeds():
    # The mean is 20, its standard error 20, and Student's quantile for 4 degrees 2.776445.
    assert t_interval(np.float64([0, 0, 0, 0, 100])) == pytest.approx((-35.5289, 75.5289))
    assert t_interval(np.float64([3])) is None


@given(st.integers(0, 50), st.integers(1, 50))
def test_wilson_agrees_with_scipy(failures, successes):
    expected = stats.binomtest(successes, successes + failures).proportion_ci(method="wilson")
    assert wilson_interval(successes, successes + failures) == pytest.approx(tuple(expected))
