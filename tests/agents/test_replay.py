import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from jaxrl.agents.replay import Replay
from jaxrl.core import noise

BITS = noise.draw(noise.Bits((2, 4000)), jax.random.key(0))


def items(numbers):
    return {
        "number": numbers,
        "pair": jnp.stack([numbers / 4, -numbers / 4], axis=1),
        "pixel": numbers.astype(jnp.uint8),
        "odd": numbers % 2 == 1,
    }


@pytest.mark.parametrize(
    ("batches", "skip", "expected"),
    [(2, 0, range(8)), (2, 4, range(4, 8)), (3, 0, range(2, 12)), (8, 4, range(22, 32))],
    ids=["partly full", "skipping", "just full", "wrapped"],
)
def test_samples_are_whole_and_uniform_over_the_latest_items(batches, skip, expected):
    replay = Replay.empty(items(jnp.arange(4)), capacity=10, skip=skip)
    for batch in range(batches):
        replay = replay.add(items(jnp.arange(4) + 4 * batch))
    sample = replay.sample(BITS)
    values, counts = np.unique(sample["number"], return_counts=True)
    assert values.tolist() == list(expected)
    assert stats.chisquare(counts).pvalue > 0.001
    for name, array in items(sample["number"]).items():
        np.testing.assert_array_equal(sample[name], array, strict=True)
