import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jax.extend.random import threefry_2x32
from scipy import stats

from jaxrl.backend.threefry import threefry
from jaxrl.core import noise
from jaxrl.core.counter import Counter64

words = st.integers(0, 2**32 - 1)
KEY = jax.random.key(7)


@pytest.mark.parametrize(
    ("key", "counter", "expected"),
    [  # the known answers of Random123, the generator's reference implementation
        ((0, 0), (0, 0), (0x6B200159, 0x99BA4EFE)),
        ((0xFFFFFFFF, 0xFFFFFFFF), (0xFFFFFFFF, 0xFFFFFFFF), (0x1CB996FC, 0xBB002BE7)),
        ((0x13198A2E, 0x03707344), (0x243F6A88, 0x85A308D3), (0xC4923A9C, 0x483DF7A0)),
    ],
)
def test_threefry_gives_the_known_answers(key, counter, expected):
    assert tuple(map(int, threefry(tuple(np.uint32(key)), tuple(np.uint32(counter))))) == expected


@given(st.tuples(words, words), st.tuples(words, words))
def test_threefry_is_that_of_jax(key, counter):
    key, counter = np.uint32(key), np.uint32(counter)
    np.testing.assert_array_equal(threefry(tuple(key), tuple(counter)), threefry_2x32(key, counter))


@given(words, words, st.integers(1, 2**31 - 1))
def test_below_is_the_exact_64_bit_product(upper, lower, high):
    assert noise.below(jnp.uint32([upper, lower]), high) == (upper << 32 | lower) * high >> 64


@pytest.mark.parametrize(("declared", "law"), [(noise.Uniform, "uniform"), (noise.Normal, "norm")])
def test_draws_follow_their_law(declared, law):
    assert stats.kstest(noise.draw(declared((100_000,)), KEY), law).pvalue > 0.01


def test_integers_are_even_for_a_bound_that_floats_cannot_reach():
    values = noise.draw(noise.Integer((60_000,), high=2**30 + 1), KEY)
    assert stats.chisquare(np.bincount(values % 64)).pvalue > 0.01


def test_the_extreme_words_stay_in_range():
    extremes = jnp.uint32([0, 2**32 - 1])
    low, high = noise.Normal().convert(extremes)
    assert -6 < low == -high < -5
    assert noise.Uniform().convert(extremes).tolist() == [0, 1 - 2**-24]


def test_no_two_leaves_times_or_keys_share_words():
    declared = {"a": noise.Bits((50,)), "b": noise.Bits((50,))}
    draws = [
        noise.draw(declared, key, Counter64.of(time), batch=(2,))
        for key in jax.random.split(KEY)
        for time in (0, 1, 2**32)
    ]
    everything = np.ravel(jax.tree.leaves(draws))
    assert len(set(everything)) == len(everything)


def test_a_key_is_an_ordinary_key():
    keys = noise.draw(noise.Key(), KEY, batch=(2000,))
    assert stats.kstest(jax.vmap(jax.random.uniform)(keys), "uniform").pvalue > 0.01


@pytest.mark.parametrize("count", [1, 2, 7])
def test_packed_words_are_both_outputs_of_jaxs_own_threefry(count):
    key, pairs = jax.random.key(5), -(-count // 2)
    found = noise.draw_packed(noise.Bits((count,)), key, Counter64.of(9), rows=3)
    counters = np.uint32([9] * pairs + list(range(3 * pairs, 4 * pairs)))
    np.testing.assert_array_equal(found, threefry_2x32(jax.random.key_data(key), counters)[:count])
