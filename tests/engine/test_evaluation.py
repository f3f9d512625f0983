import jax
import pytest

import jaxrl
from jaxrl.agents.random import RandomPolicy
from tests.probes import Counter, ShortOrLong

POLICY, KEY = RandomPolicy(Counter.action_space), jax.random.key(0)


@pytest.mark.parametrize(
    "episodes", [*(pytest.param(x, marks=pytest.mark.slow) for x in (1, 10)), 301]
)
def test_short_episodes_are_not_favoured(episodes):
    keys = jax.random.split(KEY, 10_000 // episodes)
    results = jax.vmap(lambda key: jaxrl.evaluate(ShortOrLong(), POLICY, key, episodes))(keys)
    assert results["return"].mean() == pytest.approx(50.5, abs=1.5)  # three standard errors


def test_the_three_results():
    results = jaxrl.evaluate(Counter(time_limit=3), POLICY, KEY, gamma=0.5)
    assert results == {"return": 3, "discounted_return": 1.75, "episode_length": 3}
