import itertools
import tracemalloc

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jaxrl
from jaxrl import FiniteModel, InputError, envs
from tests.planning.oracles import linear_program, policy_values, random_model

METHODS = pytest.mark.parametrize("method", ["value-iteration", "policy-iteration"])
LAKE = envs.FrozenLake()
seeds = st.integers(0, 2**32 - 1)


def table(text):
    return np.array(text.replace("/", " ").split(), float)


def deterministic(moves):
    """From `[states][actions]` of a next state, or None to end, and a reward."""
    following = [[[state or 0] for state, _ in row] for row in moves]
    rewards = [[[reward] for _, reward in row] for row in moves]
    ends = [[[state is None] for state, _ in row] for row in moves]
    return FiniteModel.from_outcomes(following, 1, rewards, ends)


@METHODS
@pytest.mark.parametrize(
    ("env", "gamma", "horizon", "expected", "decimals"),
    [
        (LAKE, 0.99, None, 0.542026, 6),
        (LAKE, 0.98, None, 0.3873, 4),
        (LAKE, 1, 100, 0.744190, 6),
        (LAKE, 1, None, 0.823529, 6),
        (envs.FrozenLake8x8(), 0.99, None, 0.414640, 6),
        (envs.FrozenLake(map="8x8"), 1, 200, 0.913220, 6),
        (envs.CliffWalking(), 1, None, -13, 9),
        (envs.CliffWalking(), 0.99, None, -12.247898, 6),
    ],
)
def test_known_start_values(env, gamma, horizon, expected, decimals, method):
    solution = jaxrl.solve(env, gamma=gamma, horizon=horizon, method=method)
    assert solution.converged
    assert round(solution.start_value, decimals) == expected
    own = jaxrl.evaluate_policy(env, solution.policy, gamma=gamma, horizon=horizon)
    assert np.abs(own.value - solution.value).max() <= solution.error_bound + own.error_bound < 1e-8


@METHODS
@pytest.mark.parametrize(
    ("env", "gamma", "values"),
    [
        (
            LAKE,
            0.99,
            ".5420 .4988 .4707 .4569 / .5585 0 .3583 0 / .5918 .6431 .6152 0 / 0 .7417 .8628 0",
        ),
        (envs.SixCells(), 0.9, "90 100 0 / 81 90 100"),
        (envs.RecyclingRobot(), 0.9, "16.9492 15.2542"),
        (envs.RandomWalk(), 1, ".16667 .33333 .5 .66667 .83333"),
        (
            envs.GridWorld(map="GS../..../..../...G", step_reward=-1, goal_reward=0),
            1,
            "0 -1 -2 -3 / -1 -2 -3 -2 / -2 -3 -2 -1 / -3 -2 -1 0",
        ),
    ],
)
def test_known_values(env, gamma, values, method):
    value = jaxrl.solve(env, gamma=gamma, method=method).value
    np.testing.assert_allclose(value, table(values), atol=5e-5)
    np.testing.assert_allclose(value, linear_program(jaxrl.model_of(env), gamma), atol=1e-7)


def test_the_lake_sweep_by_sweep_and_its_action_values():
    first, second = (jaxrl.solve(LAKE, max_iterations=sweeps) for sweeps in (1, 2))
    np.testing.assert_allclose(first.value, np.eye(16)[14] / 3)
    np.testing.assert_allclose(second.value[[10, 13, 14]], [0.11, 0.11, 0.4433], atol=5e-5)
    assert (second.converged, second.iterations) == (False, 2)
    expected = table(".5420 .5278 .5278 .5223 / .4401 .6431 .4478 .3983 / .7325 .8628 .8211 .7811")
    np.testing.assert_allclose(jaxrl.solve(LAKE).q[[0, 9, 14]].ravel(), expected, atol=5e-5)


def test_the_often_printed_table_of_the_lake_is_that_of_another_policy():
    policy = [0, 3, 3, 3, 0, 0, 3, 0, 3, 1, 0, 0, 0, 2, 2, 0]
    expected = table(
        ".4079 .3754 .3543 .3438 / .4203 0 .1169 0 / .4454 .4840 .4328 0 / 0 .5884 .7107 0"
    )
    np.testing.assert_allclose(jaxrl.evaluate_policy(LAKE, policy).value, expected, atol=5e-5)


def test_the_robot_searches_when_high_and_recharges_when_low():
    solution = jaxrl.solve(envs.RecyclingRobot(), gamma=0.9)
    assert solution.policy.tolist() == [0, 2]
    assert solution.q[0, 2] == -np.inf


@pytest.mark.parametrize(("rewards", "expected"), [((1, 2, 3), 2.75), ((3, 2, 1), 4.25)])
def test_a_return_discounts_later_rewards(rewards, expected):
    model = deterministic([[move] for move in zip((1, 2, None), rewards, strict=True)])
    assert jaxrl.evaluate_policy(model, [0, 0, 0], gamma=0.5).start_value == expected


@METHODS
@given(seeds, st.sampled_from([0, 0.5, 0.9, 0.999]))
def test_random_models_agree_with_a_linear_program(method, seed, gamma):
    model = random_model(seed)
    solution = jaxrl.solve(model, gamma=gamma, method=method)
    assert solution.converged
    np.testing.assert_allclose(solution.value, linear_program(model, gamma), atol=1e-6)
    assert model.mask[np.arange(model.states), solution.policy].all()


@METHODS
@given(seeds)
def test_random_models_that_surely_end_agree_with_it_at_gamma_1(method, seed):
    model = random_model(seed)
    model.terminal[..., 0] = True
    solution = jaxrl.solve(model, gamma=1, method=method)
    np.testing.assert_allclose(solution.value, linear_program(model, 1), atol=1e-7)


@METHODS
@given(seeds, st.integers(1, 30))
def test_the_bound_holds_however_early_the_solver_stops(method, seed, iterations):
    model = random_model(seed, ending=0.05)
    solution = jaxrl.solve(model, gamma=0.95, method=method, max_iterations=iterations)
    best = policy_values(model, jaxrl.solve(model, gamma=0.95).policy, 0.95)
    assert np.abs(solution.value - best).max() <= solution.error_bound
    attained = policy_values(model, solution.policy, 0.95)
    assert np.abs(solution.value - attained).max() <= solution.error_bound


@METHODS
@settings(max_examples=100)
@given(
    st.lists(
        st.tuples(st.sampled_from([0, 1, 2, None]), st.sampled_from([-3, 0, 0, 2])),
        min_size=6,
        max_size=6,
    )
)
def test_gamma_1_agrees_with_trying_every_policy(method, moves):
    rows = [moves[:2], moves[2:4], moves[4:]]

    def walk(policy, state):  # 6,000 steps tell a finite sum from an endless one
        total = 0
        for _ in range(6000):
            state, reward = rows[state][policy[state]]
            total += reward
            if state is None:
                break
        return total if abs(total) < 100 else total * np.inf

    policies = list(itertools.product(range(2), repeat=3))
    best = [max(walk(policy, state) for policy in policies) for state in range(3)]
    solution = jaxrl.solve(deterministic(rows), gamma=1, method=method)
    if np.inf in best:
        assert not solution.converged
    elif solution.converged:
        assert solution.value.tolist() == best == [walk(solution.policy, s) for s in range(3)]
    else:  # it may give up only on a loop that never ends and has a reward in it
        assert -np.inf in best
        assert any(reward > 0 for _, reward in moves)


@METHODS
def test_one_state_is_worth_100_within_the_bound(method):
    solution = jaxrl.solve(deterministic([[(0, 1)]]), method=method)
    assert abs(solution.start_value - 100) <= solution.error_bound <= 1e-9


@METHODS
def test_a_rewarding_loop_at_gamma_1_does_not_converge(method):
    with_a_cost = deterministic([[(1, 2), (None, 0)], [(0, -1), (0, -1)]])
    for problem in (deterministic([[(0, 1), (None, 5)]]), with_a_cost, envs.RecyclingRobot()):
        solution = jaxrl.solve(problem, gamma=1, method=method)
        assert solution.iterations < 10_100
        assert (solution.converged, solution.error_bound) == (False, np.inf)


@METHODS
@pytest.mark.parametrize("gamma", [0.99, 1])
def test_reaching_the_cap_is_not_convergence(method, gamma):
    assert not jaxrl.solve(LAKE, gamma=gamma, method=method, max_iterations=1).converged


@METHODS
def test_a_reward_that_is_only_lent_does_not_count(method):
    # Sweeps alone settle at 1 here: they wait, and take the loan on the last step.
    model = deterministic([[(0, 0), (1, 1)], [(None, -2), (None, -2)]])
    assert jaxrl.solve(model, gamma=1, method=method).value.tolist() == [0, -2]


@METHODS
def test_among_ties_at_gamma_1_the_policy_really_reaches_the_goal(method):
    model = jaxrl.model_of(envs.FrozenLake8x8())
    solution = jaxrl.solve(model, gamma=1, method=method)
    assert policy_values(model, solution.policy, 1, horizon=20_000)[0] == pytest.approx(1)


@METHODS
def test_a_walled_off_cell_spoils_no_other(method):
    solution = jaxrl.solve(envs.GridWorld(map="S.G#.", step_reward=-1), gamma=1, method=method)
    assert (solution.converged, solution.value.tolist()) == (True, [-1, 0, 0, 0, -np.inf])


@pytest.mark.parametrize("rewards", [{}, {"step_reward": -1}])
def test_arrows_lead_to_a_goal_so_far_away_that_its_value_is_lost_in_the_tolerance(rewards):
    solution = jaxrl.solve(envs.GridWorld(map="S" + "." * 600 + "G", **rewards), gamma=0.9)
    assert set(solution.policy[:-1]) == {2}


@METHODS
def test_a_trap_that_pays_less_than_it_costs_is_worth_minus_infinity(method):
    model = deterministic([[(None, 5), (1, 0)], [(2, 1), (2, 0)], [(1, -2), (1, -2)]])
    solution = jaxrl.solve(model, gamma=1, method=method)
    assert (solution.converged, solution.value.tolist()) == (True, [5, -np.inf, -np.inf])


def test_rounding_that_swamps_the_values_is_not_convergence():
    assert not jaxrl.solve(envs.Inventory(), gamma=1 - 1e-15, method="policy-iteration").converged


@pytest.mark.parametrize(
    ("outcomes", "fault"),
    [
        ((0, [0.6, 0.6], 1.0), "sum of 1"),
        ((5, 1.0, 1.0), "not from 0 to 4"),
        ((0, 1.0, np.nan), "not finite"),
    ],
)
def test_a_users_own_model_is_checked(outcomes, fault):
    mine = type("Mine", (envs.RandomWalk,), {"outcomes": lambda *_: envs.Outcomes(*outcomes)})
    with pytest.raises(InputError, match=f"action 0 in state 0 has .*{fault}"):
        jaxrl.solve(mine())


def test_a_horizon_gives_a_policy_for_each_step():
    # Waiting pays 1 and leaving 3, so it is best to leave on the last step.
    solution = jaxrl.solve(deterministic([[(0, 1), (None, 3)]]), gamma=1, horizon=4)
    assert (solution.policy.tolist(), solution.start_value) == ([[0], [0], [0], [1]], 6)


@given(seeds, st.sampled_from([None, 1, 7]))
def test_stochastic_policies_agree_with_dense_algebra(seed, horizon):
    model = random_model(seed)
    weights = np.random.default_rng(seed).random(model.mask.shape) * model.mask
    policy = weights / weights.sum(axis=1, keepdims=True)
    solution = jaxrl.evaluate_policy(model, policy, gamma=0.9, horizon=horizon)
    errors = solution.value - policy_values(model, policy, 0.9, horizon)
    assert np.abs(errors).max() <= solution.error_bound < 1e-11


def test_a_policy_that_never_ends_is_worth_minus_infinity_at_gamma_1():
    solution = jaxrl.evaluate_policy(envs.CliffWalking(), [0] * 48, gamma=1)
    assert (solution.start_value, solution.converged) == (-np.inf, False)


@pytest.mark.parametrize("local", [False, True], ids=["mixes fast", "mixes slowly"])
def test_large_chains_of_both_kinds_are_solved(local):
    generator, states = np.random.default_rng(0), 20_000
    jumps = generator.integers(-1, 2 if local else states, (states, 1, 3))
    following = (np.arange(states)[:, None, None] + jumps) % states
    reward = generator.normal(size=(states, 1, 1))
    model = FiniteModel.from_outcomes(following, 1 / 3, reward)
    value = jaxrl.evaluate_policy(model, np.zeros(states, int), gamma=0.999).value
    np.testing.assert_allclose(value, (reward + 0.999 * value[following]).mean((1, 2)), atol=1e-9)


@pytest.mark.parametrize(
    "problem", [random_model(0), envs.GridWorld(map="S.C./S#HG", slip=0.2)], ids=["random", "map"]
)
@pytest.mark.parametrize("horizon", [None, 9])
def test_sweeps_that_are_written_out_give_the_same(problem, horizon, monkeypatch):
    expected = jaxrl.solve(problem, horizon=horizon)
    monkeypatch.setattr("jaxrl.planning.backups.UNROLLED_STATES", 0)
    np.testing.assert_allclose(jaxrl.solve(problem, horizon=horizon).q, expected.q, atol=1e-9)


def test_memory_is_linear_in_the_states():
    def peak(side):
        rows = ["S" + "." * (side - 2) + "G", *["." * side] * (side - 1)]
        tracemalloc.start()
        jaxrl.solve(envs.GridWorld(map=rows, slip=0.1), gamma=0.5)
        _, size = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return size

    assert peak(300) < 1000 * 300**2


def test_solving_leaves_jax_in_32_bits_and_gives_64():
    assert jaxrl.solve(LAKE).value.dtype == np.float64
    assert jax.numpy.zeros(1).dtype == np.float32


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: jaxrl.solve(envs.CartPole()), "no finite model"),
        (lambda: jaxrl.solve(envs.Bandit()), "draws a problem"),
        (lambda: jaxrl.solve(LAKE, gamma=1.5), "gamma"),
        (lambda: jaxrl.solve(LAKE, method="policy"), "policy-iteration"),
        (lambda: jaxrl.solve(envs.FourRooms(), horizon=10**6), "horizon: .* Lower it"),
        (lambda: jaxrl.evaluate_policy(LAKE, [0] * 15), "16 actions or 16 x 4"),
        (lambda: jaxrl.evaluate_policy(LAKE, [4] * 16), "below 4"),
        (lambda: jaxrl.evaluate_policy(LAKE, np.full((16, 4), 0.3)), "sum 1.2"),
        (lambda: jaxrl.evaluate_policy(envs.RecyclingRobot(), [2, 2]), "action 2 in state 0"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()
