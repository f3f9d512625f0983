import jax
import jax.numpy as jnp
import numpy as np
import pytest
import rlax
from hypothesis import given
from hypothesis import strategies as st

from jaxrl import rules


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
    actions = jax.vmap(rules.sample, (None, 0))(probabilities, (jnp.arange(300) + 0.5) / 300)
    assert np.bincount(actions).tolist() == [100, 0, 100, 100]


@given(st.lists(st.sampled_from([0, 0, 1, 3, 7]), min_size=40, max_size=40).filter(any))
def test_the_extreme_draws_select_the_first_and_last_possible_action(weights):
    probabilities, possible = jnp.float32(weights) / sum(weights), np.flatnonzero(weights)
    assert rules.sample(probabilities, jnp.float32(0)) == possible[0]
    assert rules.sample(probabilities, jnp.float32(1 - 2**-24)) == possible[-1]


def test_a_batch_is_refused():
    with pytest.raises(AssertionError, match="rank"):
        rules.greedy(jnp.zeros((5, 2)), None)
