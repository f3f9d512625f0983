"""Presets at full size, on a seed that none was tuned on. Run with `make test-slow`."""

import numpy as np
import pytest

import jaxrl

pytestmark = pytest.mark.slow


def point(preset, **settings):
    run = jaxrl.train(preset, seed=2027, evaluation={"baseline": False}, **settings)
    return run.summary["points"][0]


def solved(threshold):
    return lambda scores: np.sum(scores >= threshold)


@pytest.mark.parametrize(
    ("preset", "steps", "seeds", "measure", "least"),
    [
        ("cartpole-dqn", 100_000, 128, solved(475), 120),
        ("mountain-car-dqn", 200_000, 32, solved(-110), 29),
        ("acrobot-dqn", 200_000, 16, np.mean, -85),
        ("cartpole-pqn", 500_000, 32, solved(475), 29),
        ("cartpole-nfq", 110_000, 32, solved(475), 29),
        ("cartpole-continuing-dqn", 100_000, 8, np.median, 475),
        ("mountain-car-linear-q", 200_000, 8, np.mean, -120),
        ("mountain-car-linear", 200_000, 8, np.mean, -120),
        ("catch-dqn", 20_000, 8, np.mean, 0.9),
        ("pendulum-ddpg", 100_000, 8, np.mean, -200),
        ("pendulum-naf", 100_000, 8, np.mean, -250),
    ],
)
def test_approximation(preset, steps, seeds, measure, least):
    result = point(preset, seeds=seeds)
    assert result["steps"] <= steps
    assert measure(np.array(result["scores"])) >= least


def test_frozenlake_q_learning():
    result = point("frozenlake-q-learning", seeds=1024)
    assert result["steps"] <= 200_000
    assert np.mean(result["optimality_gap"]) <= 0.005


def test_tic_tac_toe_afterstate():
    assert np.mean(point("tic-tac-toe-afterstate", seeds=64)["optimality_gap"]) <= 0.01


def test_backgammon_td_at_half_its_steps():
    run = jaxrl.train(
        "backgammon-td", steps=1_000_000, seed=2027, seeds=1, evaluation={"baseline": False}
    )
    assert run.evaluate(episodes=1000)["mean"] >= 0.95
    pytest.importorskip("gnubg_nn")
    from benchmarks import backgammon

    assert backgammon.match(backgammon.player_of(run.policy()), backgammon.pubeval, 400, 0) > 160


def test_frozenlake_dqn():
    assert np.median(point("frozenlake-dqn", seeds=8)["optimality_gap"]) <= 0.02


@pytest.mark.parametrize(
    ("preset", "distance", "most"),
    [
        ("bandit-epsilon-greedy", "optimality_gap", 0.03),
        ("bernoulli-bandit-thompson", "optimality_gap", 0.005),
        ("cliff-walking-q-learning", "optimality_gap", 1e-9),
        ("cliff-walking-sarsa", "optimality_gap", 4.01),
        ("four-rooms-sarsa-lambda", "optimality_gap", 0.02),
        ("cliff-walking-expected-sarsa", "optimality_gap", 4.01),
        ("four-rooms-q-lambda", "optimality_gap", 0.02),
        ("frozenlake-double-q-learning", "optimality_gap", 0.01),
        ("random-walk-td", "value_error", 0.03),
    ],
)
def test_the_other_presets_come_close_to_the_exact_values(preset, distance, most):
    assert np.mean(point(preset)[distance]) <= most
