import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxrl
from jaxrl import envs
from jaxrl.agents import DQN, BanditLearner, QLearning, Random
from jaxrl.planning import ExactEvaluator, PolicyOutputs, SolvedModels
from jaxrl.planning.markov_chains import MarkovChain
from jaxrl.planning.sparse_mdp import SparseMDP
from tests.planning.oracles import dense, linear_program, policy_values, random_model


def grade(models, problem, answers, gamma, own_gamma, limits):
    problems = SolvedModels(jax.tree.map(lambda *parts: np.stack(parts), *models))
    return ExactEvaluator(
        problems, np.array(problem), gamma, np.array(own_gamma), np.array(limits)
    )(answers)


@given(st.integers(0, 2**31))
def test_members_of_different_problems_are_each_graded_as_if_alone(seed):
    models, generator = [random_model(seed), random_model(seed + 1)], np.random.default_rng(seed)
    problem, own_gamma, limits = [1, 0, 1], [0.5, 0.9, 0.9], [5, 333, 64]
    masks = np.array([models[index].mask for index in problem])
    weights, q = generator.random((2, *masks.shape)) * masks
    policies = weights / weights.sum(axis=2, keepdims=True)
    grades = grade(models, problem, PolicyOutputs(policies, q, q[..., 0]), 0.9, own_gamma, limits)

    for member, policy in enumerate(policies):
        model, own, limit = models[problem[member]], own_gamma[member], limits[member]
        going, reward = dense(model)
        counting = model._replace(reward=np.ones_like(model.reward))
        best_q = reward + own * going @ linear_program(model, own)
        expected = {
            "return": model.start @ policy_values(model, policy, 1, limit),
            "discounted_return": model.start @ policy_values(model, policy, 0.9, limit),
            "episode_length": model.start @ policy_values(counting, policy, 1, limit),
            "optimality_gap": model.start
            @ (linear_program(model, 0.9) - policy_values(model, policy, 0.9)),
            "q_error": np.abs(q[member] - best_q)[model.mask].max(),
            "value_error": np.abs(q[member, :, 0] - policy_values(model, policy, own)).max(),
        }
        assert {name: x[member] for name, x in grades.items()} == pytest.approx(expected, abs=1e-6)


def test_q_error_leaves_out_what_no_episode_can_reach():
    model = jaxrl.model_of(envs.GridWorld(map="SCG./.#.#"))
    q = jaxrl.solve(model, gamma=0.9).q + 100 * (np.arange(8) % 4 != 0)[:, None]
    q[4, 0] += 0.5
    grades = grade(
        [model], [0], PolicyOutputs(np.full((1, 8, 4), 0.25), q[None], None), 0.9, [0.9], [9]
    )
    assert grades["q_error"] == pytest.approx([0.5])


@pytest.mark.parametrize("part", [1, 10**6], ids=["joined", "step by step"])
@pytest.mark.parametrize("horizon", [1, 2, 77])
def test_both_ways_of_summing_a_horizon_agree_with_dense_algebra(part, horizon):
    model = random_model(0)
    policy = model.mask / model.mask.sum(axis=1, keepdims=True)
    chain = MarkovChain.of(SparseMDP.of(model), policy[None])
    totals = MarkovChain(chain.matrix, chain.reward, chain.ends, part).totals(
        model.start, horizon, 0.9
    )
    expected = [model.start @ policy_values(model, policy, gamma, horizon) for gamma in (1, 0.9)]
    np.testing.assert_allclose(totals.sum(axis=1)[:2], expected)


def test_a_huge_time_limit_is_summed_exactly():
    run = jaxrl.train(envs.RecyclingRobot(time_limit=2**31 - 1), Random(), steps=1, seeds=1)
    assert run.results[0]["episode_length"] == pytest.approx(2**31 - 1, rel=1e-6)


@pytest.mark.parametrize("agent", [QLearning(), DQN(hidden_sizes=(8,)), Random()], ids=type)
def test_a_run_reports_what_the_solvers_say_of_its_policies(agent):
    sweep = {"env.slip": [0.1, 0.5]} | ({} if agent == Random() else {"agent.gamma": [0.5, 0.99]})
    run = jaxrl.train(envs.FrozenLake(), agent, steps=3000, seeds=2, sweep=sweep, curve_points=5)
    for index, (point, summary) in enumerate(
        zip(run.experiment.points, run.summary["points"], strict=True)
    ):
        policy, best = run.policy(index, 1), jaxrl.solve(point.env).start_value
        limited, endless = (
            jaxrl.evaluate_policy(point.env, policy, horizon=x) for x in (100, None)
        )
        assert summary["scores"][1] == pytest.approx(limited.start_value)
        assert summary["optimality_gap"][1] == pytest.approx(best - endless.start_value, abs=1e-8)
        assert np.isfinite(run.curves[index]["optimality_gap"]).all()
        assert run.curves[index]["evaluation_discounted_return"][1, -1] == pytest.approx(
            limited.start_value
        )
        if agent != Random():
            errors = (
                jax.vmap(policy.q_values)(np.arange(16))
                - jaxrl.solve(point.env, gamma=point.agent.gamma).q
            )
            live = np.delete(errors, [5, 7, 11, 12, 15], axis=0)
            assert summary["q_error"][1] == pytest.approx(np.abs(live).max(), abs=1e-5)


@pytest.mark.slow
def test_exact_scores_agree_with_playing():
    env = envs.GridWorld(map="S.C./S.HG", slip=0.3, step_reward=-0.1, cliff_reward=-1, time_limit=9)
    run = jaxrl.train(env, Random(), steps=1, seeds=1)
    played = jaxrl.evaluate(env, run.policy(), jax.random.key(0), episodes=100_000)
    assert played == pytest.approx({x: run.results[0][x][0] for x in played}, rel=0.01)


@pytest.mark.slow
def test_each_bandit_is_graded_against_its_own_arms():
    env = envs.Bandit(arms=3, reward_std=0)
    run = jaxrl.train(env, BanditLearner(), steps=200, seeds=7, sweep={"agent.epsilon": [1, 0]})
    (explored, greedy), means = run.summary["points"], run.policies[0].values[:, 0]
    assert explored["q_error"] == pytest.approx([0] * 7, abs=1e-6)
    chosen = means[np.arange(7), run.policies[1].values[:, 0].argmax(axis=1)]
    assert greedy["optimality_gap"] == pytest.approx(means.max(axis=1) - chosen, abs=1e-6)
    assert any(greedy["optimality_gap"])


def test_an_endless_policy_at_gamma_1_has_a_score_and_no_finite_gap():
    env = envs.GridWorld(map="S.G", step_reward=-1, time_limit=7)
    stay = PolicyOutputs(np.eye(4)[[[0, 0, 0], [2, 2, 2]]], None, None)
    grades = grade([jaxrl.model_of(env)], [0, 0], stay, 1.0, [1.0, 1.0], [7, 7])
    assert grades["return"].tolist() == [-7, -1]
    assert grades["optimality_gap"].tolist() == [np.inf, 0]


def test_a_rewarding_loop_out_of_reach_spoils_no_grade():
    model = jaxrl.FiniteModel.from_outcomes([[[0]], [[1]]], 1, [[5], [1]], [[True], [False]])
    grades = grade(
        [model], [0], PolicyOutputs(np.ones((1, 2, 1)), np.zeros((1, 2, 1)), None), 1.0, [1.0], [7]
    )
    assert (grades["optimality_gap"], grades["q_error"]) == (0, 5)


def test_a_diverged_network_is_not_graded():
    sweep = {"agent.learning_rate": [1e30, 1e-3]}
    run = jaxrl.train(
        envs.FrozenLake(), DQN(hidden_sizes=(8,)), steps=3000, seeds=2, sweep=sweep, curve_points=5
    )
    sick, healthy = run.summary["points"]
    assert (sick["diverged"], sick["optimality_gap"], healthy["diverged"]) == (2, [None, None], 0)
    assert np.isnan(run.curves[0]["optimality_gap"][:, -1]).all()
