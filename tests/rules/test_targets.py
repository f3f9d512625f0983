import jax
import jax.numpy as jnp
import numpy as np
import pytest
import rlax
from hypothesis import given
from hypothesis import strategies as st

from jaxrl import rules

seeds = st.integers(0, 2**32 - 1)


def close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5)


@given(seeds)
def test_one_step_targets_agree_with_rlax(seed):
    generator = np.random.default_rng(seed)
    q, next_q, selector = jnp.float32(generator.normal(size=(3, 4)))
    reward, discount = jnp.float32([generator.normal(), generator.choice([0, 0.9])])
    action = jnp.int32(generator.integers(4))
    taken = rules.pick(q, action)
    close(
        rules.q_target(reward, discount, next_q) - taken,
        rlax.q_learning(q, action, reward, discount, next_q),
    )
    close(
        rules.double_q_target(reward, discount, next_q, selector) - taken,
        rlax.double_q_learning(q, action, reward, discount, next_q, selector),
    )


@given(seeds)
def test_n_step_returns_agree_with_rlax(seed):
    generator = np.random.default_rng(seed)
    rewards, values = jnp.float32(generator.normal(size=(2, 5)))
    terminated = generator.random(5) < 0.3
    discounts = jnp.where(terminated, 0.0, 0.9)
    reward, discount, last = rules.n_step_return(rewards, discounts, terminated)
    close(
        rules.td_target(reward, discount, values[last]),
        rlax.n_step_bootstrapped_returns(rewards, discounts, values, n=5)[0],
    )


@pytest.mark.parametrize(
    ("ended", "second_discount", "expected", "last"),
    [(False, 0.5, 5, 2), (True, 0.0, 2, 1), (True, 0.5, 6, 1)],
    ids=["goes on", "terminated", "truncated"],
)
def test_a_window_stops_with_its_episode(ended, second_discount, expected, last):
    reward, discount, used = rules.n_step_return(
        jnp.float32([1, 2, 4]), jnp.float32([0.5, second_discount, 0.5]), jnp.bool([0, ended, 0])
    )
    assert (rules.td_target(reward, discount, 16.0), used) == (expected, last)


@pytest.mark.parametrize(
    ("lambda_", "expected"),
    [(0.5, [18.3475, 28.55, 39]), (0, [10, 20, 39]), (1, [34.39, 37.1, 39])],
)
def test_lambda_returns(lambda_, expected):
    steps = jnp.float32([1, 2, 3]), jnp.full(3, 0.9), jnp.float32([10, 20, 40])
    close(rules.lambda_returns(*steps, lambda_), expected)
    close(rlax.lambda_returns(*steps, float(lambda_)), expected)


def test_the_expected_target_agrees_with_rlax():
    q, chances = jnp.float32([1, 9, 2]), jnp.float32([0.2, 0.3, 0.5])
    expected = rlax.expected_sarsa(jnp.zeros(3), jnp.int32(0), 1.0, 0.9, q, chances)
    close(rules.expected_target(1.0, 0.9, q, chances), expected)


def test_illegal_actions_are_left_out_of_the_maximum():
    q, mask = jnp.float32([1, 9, 2]), jnp.bool([1, 0, 1])
    assert rules.q_target(0.0, 1.0, q, mask) == 2
    assert rules.double_q_target(0.0, 1.0, q, jnp.float32([5, 6, 4]), mask) == 1


def test_a_terminal_state_may_have_no_legal_action():
    assert rules.q_target(3.0, 0.0, jnp.ones(2), jnp.zeros(2, bool)) == 3


def test_no_gradient_flows_through_a_target():
    assert not jax.grad(lambda q: rules.q_target(1.0, 0.9, q))(jnp.ones(3)).any()


def test_td_rules_take_scalars_beside_arrays_of_one_shape():
    values = jnp.arange(6.0).reshape(3, 2)
    close(rules.td_target(1.0, 0.5, values), 1 + values / 2)
    close(rules.td_target(values, jnp.full((3, 2), 0.5), 2.0), values + 1)
    close(rules.td_error(values, 0.5, values, 1.0), 1.5 * values - 1)


ROW, COLUMN, SHORT = jnp.ones(3), jnp.ones((3, 1)), jnp.ones(1)


@pytest.mark.parametrize(
    ("rule", "arguments"),
    [
        (rules.td_target, (COLUMN, 0.9, ROW)),
        (rules.td_target, (ROW, SHORT, ROW)),
        (rules.td_error, (ROW, 0.9, ROW, COLUMN)),
        (rules.q_target, (ROW, 0.9, ROW)),
        (rules.q_target, (1.0, 0.9, ROW, SHORT > 0)),
        (rules.double_q_target, (1.0, ROW, ROW, ROW)),
        (rules.double_q_target, (1.0, 0.9, ROW, SHORT)),
        (rules.expected_target, (ROW, 0.9, ROW, ROW)),
        (rules.expected_value, (ROW, SHORT)),
        (rules.expected_value, (COLUMN, COLUMN)),
        (rules.lambda_returns, (ROW, ROW, COLUMN, 0.5)),
        (rules.lambda_returns, (ROW, ROW, ROW, SHORT)),
        (rules.n_step_return, (ROW, COLUMN, ROW > 0)),
        (rules.pick, (ROW, jnp.zeros(3, int))),
        (rules.uniform, (3, SHORT > 0)),
        (rules.epsilon_greedy, (ROW, None, ROW)),
        (rules.boltzmann, (ROW, None, ROW)),
        (rules.exploration_fraction, (ROW, None, SHORT, 0)),
        (rules.upper_bounds, (ROW, SHORT, 1.0)),
    ],
)
def test_a_misplaced_axis_raises_instead_of_broadcasting(rule, arguments):
    with pytest.raises(AssertionError, match="Chex"):
        rule(*arguments)
