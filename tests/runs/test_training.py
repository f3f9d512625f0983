import itertools
import time
from types import SimpleNamespace

import chex
import jax
import numpy as np
import pytest

import jaxrl
from jaxrl.agents import DQN, QLearning, Random
from jaxrl.engine import programs
from jaxrl.envs import Bandit, CartPole, FrozenLake, GridWorld
from tests.probes import Counter, OneState, Throttle

AGENT = DQN(hidden_sizes=(8,), batch_size=8, buffer_size=1024, learning_starts=16)


def train(**settings):
    return jaxrl.train(
        CartPole(), AGENT, **{"steps": 800, "seeds": 4, "confirm_points": 0} | settings
    )


def scores(run):
    return [point["scores"] for point in run.summary["points"]]


def test_a_seed_fixes_every_bit():
    first, again, other = train(), train(), train(seed=1)
    np.testing.assert_equal(first.members.populations, again.members.populations)
    assert len(set(scores(first)[0] + scores(other)[0])) == 8


def test_a_member_depends_on_no_other_member_chunk_or_evaluation(monkeypatch):
    plain = train()
    monkeypatch.setattr("jaxrl.engine.cohort.CHUNK_SECONDS", 0)
    busy = train(seeds=5, sweep={"agent.gamma": [0.5, 0.99]}, evaluation={"every": 7})
    chex.assert_trees_all_equal(plain.policy(0, 3), busy.policy(1, 3))
    assert scores(busy)[1][:4] == scores(plain)[0]
    np.testing.assert_array_equal(busy.curves[1]["loss"][:4], plain.curves[0]["loss"])
    evaluated = np.isfinite(busy.curves[1]["evaluation_return"][0])
    assert np.flatnonzero(evaluated).tolist() == [6, 13, 20, 27, 34, 41, 48, 49]


@pytest.mark.slow
def test_the_pure_function_trains_the_same_member():
    member, _ = jaxrl.train_member(CartPole(), AGENT, jaxrl.member_key(seed=0, index=2), steps=800)
    chex.assert_trees_all_close(AGENT.policy(member.agent_state), train().policy(seed=2), atol=1e-4)


@pytest.mark.slow
@pytest.mark.cpu
def test_the_width_and_the_cohorts_change_no_draw(monkeypatch):
    wide = jaxrl.train(Bandit(), Random(), steps=100, seeds=20)
    monkeypatch.setattr("jaxrl.backend.layout.CPU_LARGE_MEMBER_BYTES", 0)
    narrow = jaxrl.train(Bandit(), Random(), steps=100, seeds=20)
    np.testing.assert_allclose(scores(wide), scores(narrow), atol=1e-6)
    assert wide.summary["devices"] == 3


@pytest.mark.slow
def test_a_diverged_member_has_no_score_and_disturbs_no_other(monkeypatch):
    monkeypatch.setattr(
        "jaxrl.backend.layout.CPU_LARGE_MEMBER_BYTES", 2**20
    )  # side by side under vmap
    sick, healthy = (train(sweep={"agent.learning_rate": [x, 1e-3]}) for x in (1e30, 1e-2))
    point = sick.summary["points"][0]
    assert (point["diverged"], point["mean"], point["scores"]) == (4, None, [None] * 4)
    assert point["solved"]["count"] == 0
    np.testing.assert_equal(sick.members.of("sweep", 1), healthy.members.of("sweep", 1))


@pytest.mark.cpu
def test_leaf_fields_share_a_program_and_a_second_run_compiles_nothing():
    train()
    before = programs.compiling.cache_info().misses
    run = train(sweep={"agent.learning_rate": [1e-3, 1e-2], "env.time_limit": [5, 500]})
    assert programs.compiling.cache_info().misses == before
    assert run.summary["compilations"] == 1
    assert [mean == [5] * 4 for mean in scores(run)] == [True, False, True, False]


def test_static_fields_get_programs_of_their_own_and_points_keep_their_order():
    sweep = {"env.time_limit": [2, 3], "num_envs": [1, 48]}
    run = jaxrl.train(Counter(), Random(), steps=5000, seeds=1, sweep=sweep, confirm_points=0)
    rows = [(*p["values"].values(), p["steps"], p["mean"]) for p in run.summary["points"]]
    assert rows == [(2, 1, 5000, 2), (2, 48, 5040, 2), (3, 1, 5000, 3), (3, 48, 5040, 3)]
    assert run.summary["compilations"] == 2
    assert run.summary["points"][0]["interval"] is None
    assert run.curves[1]["steps"][-1] == 5040


@pytest.mark.slow
def test_sums_stay_right_past_the_precision_of_float32():
    run = jaxrl.train(
        Bandit(arms=1, means=(1,), reward_std=0), Random(), steps=2**25 + 2, seeds=1, curve_points=1
    )
    assert scores(run) == [[1]]


@pytest.mark.slow
def test_all_points_are_evaluated_at_the_largest_gamma():
    run = jaxrl.train(
        OneState(time_limit=3),
        AGENT,
        steps=128,
        confirm_points=0,
        seeds=1,
        sweep={"agent.gamma": [0.1, 0.5]},
        evaluation={"rank_by": "discounted_return"},
    )
    assert scores(run) == [[1.75], [1.75]]


def test_progress_counts_up_to_the_steps_of_all_members():
    reports = []
    summary = train(progress=reports.append).summary
    assert all(a.steps < b.steps for a, b in itertools.pairwise(reports))
    assert reports[-1].steps == reports[-1].total_steps == 3200
    assert summary["steps_per_second"] == 3200 / summary["seconds"]["train"]


@pytest.mark.parametrize(
    ("env", "agent", "settings", "message"),
    [
        (Throttle(), DQN(), {}, "needs discrete actions.*Agents that fit: ddpg, naf, random"),
        (CartPole(), DQN(), {"steps": 500}, "end before the first update. Raise them to 1000"),
        (CartPole(), AGENT, {"num_envs": 2000}, "cannot hold one rollout"),
        (CartPole(), AGENT, {"sweep": {"agent.gamma": [0.9, 1.5]}}, "agent.gamma: 1.5"),
        (CartPole(), AGENT, {"sweep": {"agent.gama": [0.9]}}, "Did you mean 'gamma'"),
        (CartPole(), AGENT, {"sweep": {"agent.gamma": 0.9}}, "needs a list"),
        (CartPole(), AGENT, {"sweep": {"env.continuing": [True, False]}}, "rank_by: differs"),
        (CartPole(), AGENT, {"sweep": {"steps": range(10**6)}}, "8,000,000 members"),
        (CartPole(), AGENT, {"sedes": 3}, "Did you mean 'seeds'"),
        (Bandit(), AGENT, {"evaluation": {"rank_by": "return"}}, "needs episodes"),
        (CartPole, AGENT, {}, "takes an environment and an agent"),
    ],
)
def test_bad_input_is_refused_before_compiling(env, agent, settings, message, monkeypatch):
    monkeypatch.delattr(programs, "compiling")
    with pytest.raises(jaxrl.InputError, match=message):
        jaxrl.train(env, agent, **{"steps": 10_000} | settings)


def test_stacked_policies_act_under_vmap():
    run, observation = train(), np.float32([0, 0, 0.1, 0])
    values = jax.vmap(lambda policy: policy.q_values(observation))(run.policies[0])
    np.testing.assert_allclose(values[2], run.policy(seed=2).q_values(observation), atol=1e-5)


class Slow(Counter):
    """Its steps, once the device has really taken them, are the ticks of a clock."""

    def step(self, state, action, noise):
        jax.debug.callback(lambda: (time.sleep(0.001), STEPS_DONE.append(None)))
        return super().step(state, action, noise)


STEPS_DONE = []


def test_the_timers_wait_for_the_device(monkeypatch):
    STEPS_DONE.clear()
    clock = SimpleNamespace(perf_counter=lambda: float(len(STEPS_DONE)))
    monkeypatch.setattr("jaxrl.engine.progress.time", clock)
    run = jaxrl.train(Slow(time_limit=7), Random(), steps=50, seeds=1, evaluation={"episodes": 1})
    seconds = run.summary["seconds"]
    assert (seconds["compile"], seconds["train"], seconds["evaluate"]) == (0, 50, 7)


@pytest.mark.slow
@pytest.mark.parametrize("agent", [QLearning(), AGENT], ids=["table", "network"])
def test_rewards_that_are_all_zero_give_zeros_and_a_warning(agent, caplog):
    run = jaxrl.train(GridWorld(map="S../..."), agent, steps=800, seeds=2)
    (point,) = run.summary["points"]
    assert (point["scores"], point["optimality_gap"], point["diverged"]) == ([0, 0], [0, 0], 0)
    assert "No reward can be reached" in caplog.text


@pytest.mark.slow
@pytest.mark.parametrize("point", [(FrozenLake(), QLearning()), (CartPole(), AGENT)])
def test_a_run_in_64_bit_mode_gives_the_same_scores(point, tmp_path):
    settings = {"steps": 800, "seeds": 2, "curve_points": 2}
    with jax.enable_x64(True):
        wide = jaxrl.train(*point, out=tmp_path, checkpoint_seconds=0, **settings)
        again = jaxrl.load(tmp_path).evaluate(episodes=100)["scores"]
    assert np.isfinite(again).all()
    assert scores(wide)[0] == pytest.approx(scores(jaxrl.train(*point, **settings))[0], rel=0.05)
