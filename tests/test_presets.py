"""Presets at full size, on a seed that none was tuned on. Run with `make test-learning`."""

import pytest

import jaxrl

pytestmark = pytest.mark.learning


def point(preset, **settings):
    return jaxrl.train(preset, seed=2027, **settings).summary["points"][0]


def test_cartpole_dqn():
    result = point("cartpole-dqn", seeds=128)
    assert result["steps"] <= 100_000
    assert result["solved"]["count"] >= 120
