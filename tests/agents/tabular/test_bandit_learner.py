import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import integrate, stats

import jaxrl
from jaxrl import Budget, noise
from jaxrl.agents import BanditLearner
from jaxrl.components import tables
from jaxrl.envs import Bandit, BernoulliBandit, FrameStack, FrozenLake

KEY = jax.random.key(0)


@pytest.mark.parametrize(
    ("fields", "row"),
    [
        ({"exploration": "greedy"}, (1.019, 1.027, 0.353)),
        ({"epsilon": 0.01}, (1.197, 1.315, 0.595)),
        ({"epsilon": 0.1}, (1.308, 1.371, 0.799)),
        ({"exploration": "boltzmann", "temperature": 0.2}, (1.391, 1.447, 0.740)),
        ({"exploration": "ucb", "confidence": 2}, (1.394, 1.492, 0.856)),
    ],
    ids=str,
)
@pytest.mark.slow
def test_the_ten_armed_testbed(fields, row):
    agent, quiet = BanditLearner(**fields), {"every": 0}
    run = jaxrl.train(Bandit(), agent, steps=1000, seeds=20_000, curve_points=10, evaluation=quiet)
    curves = run.curves[0]
    found = (
        run.summary["points"][0]["mean"],
        curves["reward"][:, -1].mean(),
        curves["best_arm"][:, -1].mean(),
    )
    assert found == pytest.approx(row, abs=0.02)


def test_an_optimistic_start_tries_every_arm_without_a_random_choice():
    agent = BanditLearner(exploration="greedy", initial_value=5, learning_rate=0.5)
    run = jaxrl.train(Bandit(means=(1, 2, 3), reward_std=0), agent, steps=3, seeds=3)
    assert run.policies[0].values[:, 0].tolist() == [[3, 3.5, 4]] * 3


@pytest.mark.slow
def test_a_constant_step_follows_drifting_arms_better_than_averages():
    sweep = {"agent.visit_exponent": [1, 0], "agent.learning_rate": [1, 0.1]}
    run = jaxrl.train(
        Bandit(means=(0,) * 5, drift=0.05), BanditLearner(), steps=4000, seeds=100, sweep=sweep
    )
    averages, constant = (run.curves[point]["best_arm"][:, 25:].mean() for point in (0, 3))
    assert constant > averages + 0.1
    assert run.summary["points"][0]["optimality_gap"] is None


@pytest.mark.parametrize(
    ("env", "prior", "first", "second"),
    [
        (BernoulliBandit(arms=2), None, stats.beta(4, 2), stats.beta(6, 6)),
        (FrameStack.around(BernoulliBandit(arms=2)), None, stats.beta(4, 2), stats.beta(6, 6)),
        (Bandit(arms=2), None, stats.norm(0.75, 4**-0.5), stats.norm(0.5, 10**-0.5)),
        (Bandit(arms=2), 0, stats.norm(3 / 5, 5**-0.5), stats.norm(5 / 11, 11**-0.5)),
    ],
)
def test_thompson_picks_an_arm_with_the_chance_that_it_is_the_best(env, prior, first, second):
    agent = BanditLearner(exploration="thompson", initial_value=prior)
    agent = agent if env.binary_rewards else agent.replace(reward_std=1)
    table = tables.ValueTable(jnp.float32([[0.75, 0.5]]), jnp.uint32([[4, 10]]), None)
    state = agent.init(KEY, env, Budget(1, 1)).replace(table=table)
    draws = noise.draw(agent.act_noise(env), KEY, batch=(20_000,))
    actions = jax.jit(jax.vmap(lambda x: agent.act(state, (), 0, None, x)[1], -1))(draws)
    expected, _ = integrate.quad(lambda x: second.pdf(x) * first.cdf(x), *second.interval(1 - 1e-9))
    assert actions.mean() == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("learning_rate", [None, pytest.param(0.05, marks=pytest.mark.slow)])
def test_thompson_finds_the_best_arm_wherever_the_means_lie(learning_rate):
    shifts = [0, -1000, 1e5]
    sweep = {"env.means": [[5 + x, 7 + x, 6 + x] for x in shifts]}
    agent = BanditLearner(exploration="thompson", learning_rate=learning_rate)
    run = jaxrl.train(Bandit(), agent, steps=20_000, sweep=sweep, evaluation={"every": 0})
    for point, shift in zip(run.summary["points"], shifts, strict=True):
        assert min(point["scores"]) - shift > 6.9


@pytest.mark.parametrize("start", [2**26, 2**32 - 1000])
def test_counts_and_averages_stay_right_where_float32_runs_out(start):
    agent, rewards = BanditLearner(), jnp.float32(np.arange(100_000) % 10 < 2)
    table = tables.init(agent, jaxrl.Discrete(1))._replace(
        values=jnp.float32([0.1]), visits=jnp.uint32([start])
    )

    def move(table, reward):
        return table.td_update((jnp.zeros(1, int),), tables.StepSize.of(agent), reward[None])

    table, _ = jax.lax.scan(move, table, rewards)
    assert table.visits.tolist() == [min(start + 100_000, 2**32 - 1)]
    assert float(table.values[0]) - 0.1 == pytest.approx(10_000 / (start + 100_000), rel=0.01)


def test_it_refuses_an_environment_with_a_future():
    with pytest.raises(jaxrl.InputError, match=r"needs a bandit.*q-learning"):
        jaxrl.train(FrozenLake(), BanditLearner(), steps=10)
