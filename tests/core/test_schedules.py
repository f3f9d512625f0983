import jax
import jax.numpy as jnp
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxrl.core import Budget, Clock, schedules
from jaxrl.core.counter import Counter64


@given(st.integers(0, 2**62), st.integers(0, 2**32 - 1))
def test_counts_add_up_exactly(start, amount):
    assert int(Counter64.of(start).plus(amount)) == start + amount


def test_progress_stays_right_past_32_bits():
    clock = Clock(Counter64.of(2**32 - 1), Budget(2**34, 1)).advance(2**31).advance(2**31)
    assert clock.progress == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("duration", "progress", "expected"),
    [(0.2, 0.0, 1.0), (0.2, 0.1, 0.55), (0.2, 0.2, 0.1), (0.2, 3.0, 0.1), (0.0, 0.0, 0.1)],
)
def test_linear(duration, progress, expected):
    assert schedules.linear(1.0, 0.1, duration, progress) == pytest.approx(expected)


def test_a_period_that_the_instances_do_not_divide_is_right_on_average():
    _, fired = jax.lax.scan(lambda p, _: schedules.periodic(p, 16, 501), jnp.int32(0), length=5010)
    assert fired.sum() == 160
