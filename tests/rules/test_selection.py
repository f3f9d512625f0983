import jax
import jax.numpy as jnp
import numpy as np
import pytest
import rlax
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

from jaxrl import noise, rules


@given(st.lists(st.integers(0, 2), min_size=4, max_size=4), st.floats(0, 1))
def test_epsilon_greedy_agrees_with_rlax(values, epsilon):
    q = jnp.float32(values)
    expected = rlax.epsilon_greedy(epsilon).probs(q)
    np.testing.assert_allclose(rules.epsilon_greedy(q, None, epsilon), expected, atol=1e-6)


def test_exploration_stays_legal():
    probabilities = rules.epsilon_greedy(jnp.float32([1, 9, 2]), jnp.bool([1, 0, 1]), 0.2)
    np.testing.assert_allclose(probabilities, [0.1, 0, 0.9], atol=1e-6)


def test_tied_legal_actions_are_chosen_equally_often():
    probabilities = rules.greedy(jnp.zeros(4), jnp.bool([1, 0, 1, 1]))
    actions = jax.vmap(noise.sample, (None, 0))(probabilities, (jnp.arange(300) + 0.5) / 300)
    assert np.bincount(actions).tolist() == [100, 0, 100, 100]


@pytest.mark.parametrize("length", [5, 40])
@given(st.lists(st.sampled_from([0, 0, 1, 3, 7]), min_size=40, max_size=40).filter(any))
def test_the_extreme_draws_select_the_first_and_last_possible_action(length, weights):
    weights = [*weights[:length], 3, 0]
    probabilities, possible = jnp.float32(weights) / sum(weights), np.flatnonzero(weights)
    assert noise.sample(probabilities, jnp.float32(0)) == possible[0]
    assert noise.sample(probabilities, jnp.float32(1 - 2**-24)) == possible[-1]


@given(st.lists(st.floats(-5, 5), min_size=4, max_size=4), st.floats(0.1, 5))
def test_boltzmann_agrees_with_scipy(values, temperature):
    chances = rules.boltzmann(jnp.float32(values), jnp.bool([1, 1, 0, 1]), temperature)
    expected = special.softmax(np.where([1, 1, 0, 1], values, -np.inf) / temperature)
    np.testing.assert_allclose(chances, expected, atol=1e-5)


@pytest.mark.parametrize(("temperature", "first"), [(1, 1 / (1 + 2 * np.e)), (1e-30, 0), (0, 0)])
def test_boltzmann_stays_finite(temperature, first):
    chances = rules.boltzmann(jnp.float32([9999, 1e4, 1e4]), None, temperature)
    np.testing.assert_allclose(chances, [first, (1 - first) / 2, (1 - first) / 2], atol=1e-6)


def test_upper_bounds_put_untried_arms_first():
    bounds = rules.upper_bounds(jnp.float32([0.5, 0.4, -9]), jnp.uint32([90, 10, 0]), 2**0.5)
    np.testing.assert_allclose(bounds, [0.8199, 1.3597, np.inf], atol=5e-5)


def test_a_batch_is_refused():
    with pytest.raises(AssertionError, match="rank"):
        rules.greedy(jnp.zeros((5, 2)), None)
