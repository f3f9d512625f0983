import subprocess
import sys

import numpy as np
import pytest
from scipy import stats

import jaxrl
from jaxrl import InputError
from jaxrl.agents import DQN, BanditLearner, QLearning, Random
from jaxrl.config.reading import make_experiment, read_config
from jaxrl.envs import Bandit, CartPole, CliffWalking, FrameStack, FrozenLake
from jaxrl.report.ranking import Ranking
from jaxrl.runs.runner import Runner

LAKE = "frozenlake-q-learning"


def expand(sweep=None, points=None, preset=LAKE, **overrides):
    return read_config(preset, overrides, sweep, points).points


def test_ranges_follow_their_laws_and_more_samples_keep_the_earlier_ones():
    sweep = {
        "agent.learning_rate": {"log_uniform": [1e-4, 1]},
        "env.slip": {"uniform": [0.2, 0.4]},
        "agent.n_step": {"uniform": [1, 4]},
    }
    points = expand(sweep, samples=600)
    rates, slips, lengths = np.transpose([list(point.values.values()) for point in points])
    assert stats.kstest(rates, stats.loguniform(1e-4, 1).cdf).pvalue > 0.01
    assert stats.kstest(slips, stats.uniform(0.2, 0.2).cdf).pvalue > 0.01
    assert stats.chisquare(np.bincount(lengths.astype(int), minlength=5)[1:]).pvalue > 0.01
    assert read_config(LAKE, {}, {"agent.gamma": {"uniform": [0, 0.9]}}).evaluation.gamma == 0.9
    assert len(set(slips)) == 600
    assert abs(np.corrcoef(np.log(rates), slips)[0, 1]) < 0.15
    assert expand(sweep, samples=5) == points[:5] != expand(sweep, samples=5, seed=1)


def test_a_key_applies_where_it_has_an_effect_and_equal_points_are_one():
    sweep = {"agent.name": ["q-learning", "random", "DQN"], "agent.gamma": [0.5, 0.9, 0.5]}
    assert [point.agent for point in expand(sweep)] == [
        *(QLearning(gamma=gamma, epsilon=0.2) for gamma in (0.5, 0.9)),
        Random(),
        *(DQN(gamma=gamma, epsilon=0.2) for gamma in (0.5, 0.9)),
    ]
    sweep = {"agent.exploration": ["greedy", "boltzmann"], "agent.temperature": [1, 2]}
    assert [list(point.values.values()) for point in expand(sweep)] == [
        ["greedy"],
        ["boltzmann", 1],
        ["boltzmann", 2],
    ]


def test_named_points_combine_with_a_grid_and_an_agent_is_taken_whole():
    points = {"as is": {}, "slow": {"agent": {"learning_rate": 0.01}}, "net": {"agent": DQN()}}
    found = expand({"steps": [2000, 4000]}, points)
    assert [(x.values["name"], x.plan.steps) for x in found[:3]] == [
        ("as is", 2000),
        ("as is", 4000),
        ("slow", 2000),
    ]
    assert [x.agent for x in found[::2]] == [
        QLearning(epsilon=0.2),
        QLearning(epsilon=0.2, learning_rate=0.01),
        DQN(),
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"sweep": {"env.slip": {"unifrom": [0, 1]}}}, "Did you mean 'uniform'"),
        ({"sweep": {"env.slip": {"uniform": [1, 0]}}}, "two increasing numbers"),
        ({"sweep": {"env.slip": {"log_uniform": [0, 1]}}}, "above 0"),
        ({"sweep": {"env.slip": {"uniform": [0, 2]}}}, "env.slip: .* less than or equal to 1"),
        ({"sweep": {"seed": [0, 1]}}, "seed: .* cannot be swept"),
        ({"sweep": {"agent.name": ["sarsa", "sarsaa"]}}, "Did you mean 'sarsa'"),
        ({"points": {"a": {"agent.gama": 1}}}, "Did you mean 'gamma'"),
        ({"points": {"a": {"env.slip": 0}}, "sweep": {"env.slip": [0]}}, "both swept and set"),
        ({"sweep": {"agent.gamma": {}}}, "a list of values or"),
        ({"sweep": {"agent.gamma": {"uniform": [0, 1], "log_uniform": [0.1, 1]}}}, "one range"),
        ({"sweep": {"agent.gamma": {"uniform": [0, 1.001]}}}, "less than or equal to 1"),
        ({"sweep": {"agent.n_step": {"uniform": [1.2, 1.8]}}}, "agent.n_step: 1.2"),
        ({"points": {"a": {"agent.lambda_": 0}, "b": {"agent.name": "q-lambda"}}}, "in point 'a'"),
        ({"samples": 5}, "samples: has no effect"),
        ({"confirm_points": 1}, "needs 2 or more"),
    ],
)
def test_a_bad_sweep_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        expand(**arguments)


@pytest.mark.slow
def test_a_table_learns_the_same_bits_whichever_others_run_beside_it():
    def members(**settings):
        run = jaxrl.train(FrozenLake(), QLearning(), steps=3000, confirm_points=0, **settings)
        arrays = run.members.of("sweep", len(run.results) - 1)
        return {name: x[:2] for name, x in arrays.items() if name != "point"}

    sweep = {"env.slip": [0.1, 2 / 3], "agent.gamma": [0.5, 0.99]}
    np.testing.assert_equal(members(seeds=2), members(seeds=37, sweep=sweep))


@pytest.mark.baseline
def test_leaders_train_again_on_fresh_seeds_within_each_environment():
    sweep = {"env.reward_std": [0.1, 1], "agent.epsilon": [1, 0.1, 0.9, 0.95]}
    run = jaxrl.train(Bandit(means=(0, 4)), BanditLearner(), steps=300, seeds=4, sweep=sweep)
    summary, best = run.summary, run.summary["best"]
    assert [(x["point"], x["clear_winner"], len(x["runners_up"])) for x in best] == [
        (1, True, 2),
        (5, True, 2),
    ]
    assert summary["compilations"] == 1
    assert summary["points"][0]["baseline"] == pytest.approx(2, abs=0.2)
    longer = jaxrl.train(Bandit(means=(0, 4)), BanditLearner(), steps=300, seeds=20)
    assert best[1]["scores"] == longer.summary["points"][0]["scores"][4:]
    np.testing.assert_array_equal(run.policy(5, seed=11).values, longer.policy(seed=11).values)


def test_the_estimate_counts_what_will_really_run():
    sweep = {"agent.n_step": [1, 2], "agent.gamma": [0.5, 0.9]}
    estimate = Runner(read_config(LAKE, {"steps": 5000, "num_envs": 48}, sweep), None).estimate
    assert (estimate.members, estimate.programs, estimate.steps) == (32, 2, 32 * 5040)
    assert (estimate.confirm_members, estimate.confirm_steps) == (48, 48 * 5040)


def test_a_run_that_cannot_fit_is_refused_at_once(tmp_path, monkeypatch):
    with pytest.raises(InputError, match=r"GB of memory .* Lower seeds"):
        jaxrl.train(LAKE, seeds=10**6, curve_points=10**5)
    monkeypatch.setattr("shutil.disk_usage", lambda path: type("Usage", (), {"free": 1000}))
    with pytest.raises(InputError, match="GB of disk"):
        jaxrl.train(LAKE, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_the_default_policy_is_the_best_points():
    sweep = {"agent.epsilon": [1, 0.1]}
    run = jaxrl.train(Bandit(means=(0, 4)), BanditLearner(), steps=300, seeds=4, sweep=sweep)
    assert run.summary["best"][0]["point"] == 1
    for found, seed in ((run.policy(), 0), (run.policy(seed=2), 2), (run.member().policy, 0)):
        np.testing.assert_array_equal(found.values, run.policy(1, seed).values)
    assert not np.array_equal(run.policy().values, run.policy(0).values)
    sweep = {"env.reward_std": [1, 2]}
    run = jaxrl.train(Bandit(means=(0, 4)), BanditLearner(), steps=300, seeds=4, sweep=sweep)
    with pytest.raises(InputError, match="no single best point"):
        run.policy()


@pytest.mark.parametrize("epsilon", [0.1, 0.11])
def test_a_given_value_reaches_every_agent_even_if_it_is_the_default(epsilon):
    agent, sweep = QLearning(epsilon=epsilon), {"agent.name": ["q-learning", "dqn"]}
    for given in (agent, agent.replace(gamma=0.5)):
        points = make_experiment(FrozenLake(), given, {"steps": 2000}, sweep, None).points
        assert [x.agent.epsilon for x in points] == [epsilon] * 2
        assert points[1].agent.epsilon_decay == DQN().epsilon_decay != agent.epsilon_decay
    env = FrameStack.around(CartPole(time_limit=500))
    assert env.given() == ["time_limit"]


@pytest.mark.parametrize(("better", "best"), [("shorter", 1), ("longer", 0)])
@pytest.mark.baseline
@pytest.mark.slow
def test_the_length_of_an_episode_has_a_direction(better, best):
    settings = {"seeds": 3, "confirm_seeds": 6, "sweep": {"agent.learning_rate": [1e-9, 0.5]}}
    agent = QLearning(gamma=1, initial_value=-1000, epsilon=0.5)
    evaluation = {"rank_by": "episode_length", "every": 0}
    with pytest.raises(InputError, match=r"evaluation\.better: is needed"):
        jaxrl.train(CliffWalking(), agent, steps=200_000, evaluation=evaluation, **settings)
    evaluation["better"] = better
    run = jaxrl.train(CliffWalking(), agent, steps=200_000, evaluation=evaluation, **settings)
    (winner,), points = run.summary["best"], run.summary["points"]
    assert points[1]["mean"] < 20 < 400 < points[0]["mean"]
    assert (winner["point"], points[1]["beats_random"]) == (best, better == "shorter")
    assert winner["interval"][0] <= winner["mean"] <= winner["interval"][1]
    assert Ranking(run).order()[0] == best
    assert read_config("cartpole-continuing-dqn").evaluation.better == "longer"


@pytest.mark.baseline
def test_a_point_that_is_no_better_than_random_is_named(caplog):
    sweep = {"agent.initial_value": [-10, 10], "agent.name": ["bandit-learner", "random"]}
    env, agent = Bandit(means=(0, 0, 0, 1), reward_std=0), BanditLearner(exploration="greedy")
    run = jaxrl.train(env, agent, steps=300, seeds=1, sweep=sweep, confirm_points=0)
    assert [x["beats_random"] for x in run.summary["points"]] == [False, None, True]
    assert "1 of 3 points (0) ended no better than the random agent" in caplog.text


class Patient(jaxrl.Agent):
    discount: float = 0.5

    init = act = learn = policy = None


def test_no_discount_is_assumed_for_an_agent_without_a_gamma():
    for env in ("frozenlake", "catch"):  # ranked by a discounted return, or with a gap
        with pytest.raises(InputError, match=r"evaluation\.gamma: is needed, since Patient"):
            expand(**{"agent.name": Patient, "env.name": env})
    assert expand(**{"agent.name": Patient, "evaluation.gamma": 0.5})
    assert expand(**{"agent.name": Patient, "env.name": "cartpole"})


@pytest.mark.slow
@pytest.mark.cpu
@pytest.mark.parametrize("capacity", [20, 400])
def test_the_estimate_of_memory_is_near_the_peak(capacity):
    script = f"""
from jaxrl.config.reading import read_config
from jaxrl.runs.runner import Runner
fields = {{"env.name": "inventory", "env.capacity": {capacity}, "steps": 9, "evaluation.every": 0}}
runner = Runner(read_config("{LAKE}", fields), None)
runner.run()
peak = next(x for x in open("/proc/self/status") if x.startswith("VmHWM"))
print(runner.estimate.memory / (1024 * int(peak.split()[1])))
"""
    assert 1 / 1.5 < float(subprocess.check_output([sys.executable, "-c", script])) < 1.5
