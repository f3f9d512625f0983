import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxrl
from jaxrl import Box, Dict, Discrete
from jaxrl.components import normalization
from jaxrl.components.normalization import NormalizationSettings, ReturnStatistics


def standardizer(space, **settings):
    return normalization.init(NormalizationSettings(**settings), space).standardizer


@jax.jit
def fed(standardizer, batches):
    return jax.lax.scan(lambda x, batch: (x.update(batch), None), standardizer, batches)[0]


@given(st.integers(0, 99), st.sampled_from([1e-6, 1, 1e6]), st.sampled_from([0, 1000]))
def test_the_running_moments_are_those_of_all_samples(seed, scale, shift):
    generator = np.random.default_rng(seed)
    growing = generator.normal(size=(200, 3, 2)) * np.linspace(1, 5, 200)[:, None, None]
    batches = np.float32(scale * (growing + shift))
    found = fed(standardizer(Box(-np.inf, np.inf, (2,))), batches)
    samples = np.float64(batches).reshape(-1, 2)
    expected = (samples - samples.mean(axis=0)) / samples.std(axis=0)
    np.testing.assert_allclose(found(np.float32(samples)), expected, atol=2e-3)


def test_a_constant_gives_zero_and_an_outlier_is_clipped():
    batches = np.float32([[[1000.1, 0]] * 3, [[1000.1, 2]] * 3])
    found = fed(standardizer(Box(0, np.inf, (2,))), batches)
    inputs = np.float32([[1000.1, 3], [7, 1e9]])
    np.testing.assert_allclose(found(inputs), [[0, 2], [0, 10]], rtol=1e-6)


def test_pixels_and_discrete_values_pass_unchanged():
    space = Dict(
        {
            "day": Discrete(7),
            "field": Box(0, 1e6, (3, 3, 1)),
            "pixels": Box(0, 255, (6, 6), np.uint8),
            "stock": Box(0, 9, (), np.int32),
        }
    )
    moments = standardizer(space).moments
    assert [name for name in space if moments[name]] == ["field", "stock"]
    assert not jax.tree.leaves(standardizer(space, standardize=False))


def statistics(rewards, terminated, gamma, passed=None):
    flags = jnp.bool(terminated), jnp.zeros(len(rewards), bool), passed
    steps = jaxrl.Transition(None, None, None, jnp.float32(rewards), None, None, *flags)
    return ReturnStatistics.start().update(steps, gamma)


@pytest.mark.parametrize("kind", ["dense", "noisy", "at the end", "two sides"])
@pytest.mark.parametrize("gamma", [0.9, 1.0])
def test_the_scaled_returns_have_the_intended_size(kind, gamma):
    generator = np.random.default_rng(0)
    ended = generator.random(40_000) < 0.1
    noisy = generator.normal(size=len(ended)) + 0.3
    rewards = 1000 * {"dense": -np.ones(len(ended)), "noisy": noisy}.get(kind, ended)
    sign, returns = -1 if kind == "two sides" else 1, [0]
    for reward, end in zip(rewards[::-1], ended[::-1], strict=True):
        returns.append(reward + sign * gamma * returns[-1] * (not end))
    scale = statistics(rewards, ended, gamma, jnp.full(len(ended), sign < 0)).reward_scale
    size = scale * np.sqrt(np.mean(np.square(returns)))
    assert size == pytest.approx(normalization.RETURN_SIZE, rel=0.04)


def test_the_scale_waits_for_a_reward_and_keeps_a_rare_one_in_bounds():
    rewards = np.zeros(100_000)
    assert ReturnStatistics.start().reward_scale == 1
    assert statistics(rewards, rewards == 0, 0.99).reward_scale == 1
    rewards[-1] = -1e6
    scale = statistics(rewards, np.ones_like(rewards), 0.99).reward_scale
    assert 1e6 * scale == pytest.approx(normalization.LARGEST_REWARD)


def test_an_undiscounted_episode_that_goes_on_counts_as_ending_now():
    # Ten rewards of 1, as if a return had a geometric number of them: E[G^2] = 10 + 2 x 10 x 10.
    scale = statistics(np.ones(10), np.zeros(10), 1.0).reward_scale
    assert scale == pytest.approx(normalization.RETURN_SIZE / 210**0.5)
