import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from jaxrl.components.buffer import ReplayBuffer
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
    replay = ReplayBuffer.empty(items(jnp.arange(4)), capacity=10, skip=skip)
    for batch in range(batches):
        replay = replay.add(items(jnp.arange(4) + 4 * batch))
    sample = replay.sample(BITS).experiences
    values, counts = np.unique(sample["number"], return_counts=True)
    assert values.tolist() == list(expected)
    assert stats.chisquare(counts).pvalue > 0.001
    for name, array in items(sample["number"]).items():
        np.testing.assert_array_equal(sample[name], array, strict=True)


def test_ages_count_back_from_the_newest_and_stop_at_the_oldest():
    buffer = ReplayBuffer.empty(jnp.arange(4), capacity=10)
    for batch in range(5):
        buffer = buffer.add(jnp.arange(4) + 4 * batch)
    found = buffer.by_age(jnp.int32([-1, 0, 1, 8, 9, 10, 99])).experiences
    assert found.tolist() == [19, 19, 18, 11, 10, 10, 10]
