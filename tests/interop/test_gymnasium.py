import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import jaxrl
from jaxrl import envs
from jaxrl.config.reading import read_config
from jaxrl.config.serialization import SerializedExperiment
from jaxrl.interop.gymnasium import GymnasiumEnv, GymnasiumVectorEnv
from jaxrl.interop.toy_text import toy_text_class
from jaxrl.runs.spec import RunSpec
from jaxrl.runs.store.directory import Directory
from tests.planning.oracles import random_model
from tests.probes import Counter, Forbidden

QUICK = ("cartpole", "recycling-robot")


@pytest.mark.filterwarnings("error", "ignore:.*(infinity|symmetric and normalized)")
@pytest.mark.parametrize(
    "name", [pytest.param(x, marks=[pytest.mark.slow] * (x not in QUICK)) for x in envs.REGISTRY]
)
def test_gymnasiums_own_checker_passes(name):
    identifier = f"jaxrl/{envs.REGISTRY[name].__name__}-v0"
    fields = {"file": random_model(0)} if name == "table" else {}
    check_env(gymnasium.make(identifier, render_mode="rgb_array", **fields).unwrapped)

    many = gymnasium.make_vec(identifier, num_envs=3, **fields)
    assert isinstance(many, GymnasiumVectorEnv)
    assert many.reset(seed=0)[0] in many.observation_space
    assert many.step(many.action_space.sample())[0] in many.observation_space


def test_a_vector_resets_as_gymnasiums_own_does():
    ours = GymnasiumVectorEnv(Counter(), 2)
    theirs = gymnasium.vector.SyncVectorEnv([lambda: GymnasiumEnv(Counter())] * 2)
    np.testing.assert_equal(ours.reset(seed=0), theirs.reset(seed=0))
    steps = [[env.step([0, 0]) for _ in range(6)] for env in (ours, theirs)]
    np.testing.assert_equal(*steps)
    assert [step[0][0] for step in steps[0]] == [1, 2, 3, 0, 1, 2]
    assert [step[3][0] for step in steps[0]] == [0, 0, 1, 0, 0, 0]


def test_resets_differ_but_a_bandit_keeps_its_arms():
    env = GymnasiumEnv("cartpole")
    assert len({env.reset(seed=0 if x == 0 else None)[0].tobytes() for x in range(100)}) == 100
    bandit, pays = GymnasiumEnv("bandit", reward_std=0), []
    for seed in (0, None, 1):
        bandit.reset(seed=seed)
        pays.append(bandit.step(0)[1])
    assert pays[0] == pays[1] != pays[2]


def test_bad_actions():
    env = GymnasiumEnv(Forbidden())
    env.reset(seed=0)
    for action in (7, -1, 0.5, [0, 1], "left"):
        with pytest.raises(jaxrl.InputError, match=r"is not in Discrete\(n=3\)"):
            env.step(action)
    assert env.step(2)[4]["action_mask"].tolist() == [1, 1, 0]
    _, reward, terminated, _, info = env.step(2)
    assert reward < 2 and terminated and info["illegal_action"]
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(0)


def test_stable_baselines3_trains_on_one_unchanged():
    library = pytest.importorskip("stable_baselines3")
    from stable_baselines3.common.evaluation import evaluate_policy

    model = library.PPO("MlpPolicy", gymnasium.make("jaxrl/CartPole-v0"), seed=0).learn(15_000)
    score, _ = evaluate_policy(model, model.get_env())
    print("score", score)
    assert score > 100


@pytest.mark.parametrize(
    ("settings", "value"), [({"gamma": 1, "horizon": 200}, 7.93), ({"gamma": 0.99}, 6.327464)]
)
def test_the_taxis_table_has_its_known_values(settings, value):
    env = jaxrl.make_env("gymnasium:Taxi-v4")
    assert env.time_limit == 200
    assert jaxrl.solve(env, **settings).start_value == pytest.approx(value, abs=1e-6)


def test_a_table_with_keywords_is_stored_by_name_and_played_in_gymnasium(tmp_path):
    name = "FrozenLake-v1(is_slippery=False)"
    env = jaxrl.make_env(f"gymnasium:{name}")
    jaxrl.train(env, jaxrl.agents.QLearning(), steps=20_000, seeds=2, out=tmp_path)
    run = jaxrl.load(tmp_path)
    assert run.experiment.points[0].env == env
    assert run.evaluate(episodes=3, gymnasium=name)["scores"] == pytest.approx([0.99**5] * 2)
    for other, message in [("Taxi-v4", "observation_space is Discrete"), ("Tax-v4", "cannot make")]:
        with pytest.raises(jaxrl.InputError, match=message):
            run.evaluate(gymnasium=other)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("preset", "identifier", "error"),
    [
        ("cartpole-dqn", "CartPole-v1", 5),
        ("mountain-car-dqn", "MountainCar-v0", 2),
        ("acrobot-dqn", "Acrobot-v1", 4),
        ("pendulum-ddpg", "Pendulum-v1", 20),
        ("frozenlake-q-learning", "FrozenLake-v1", 0.04),
        ("cliff-walking-sarsa", "CliffWalking-v1", 1e-9),
    ],
)
def test_policies_score_in_gymnasium_as_they_do_here(preset, identifier, error):
    run = jaxrl.train(preset, seeds=2, seed=2027)
    here, there = run.evaluate(episodes=400), run.evaluate(episodes=400, gymnasium=identifier)
    print("scores", identifier, here["mean"], there["mean"])
    assert there["mean"] == pytest.approx(here["mean"], abs=error)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("gymnasium:Blackjack-v1", "has no table"),
        ("gymnasium:Taxi-v4(fickle_passenger=True)", "fickle"),
        ("gymnasium:Taxi-v4(print(1))", "only plain keywords"),
    ],
)
def test_what_has_no_true_table_is_refused(name, message):
    with pytest.raises(jaxrl.InputError, match=message):
        jaxrl.make_env(name)


@pytest.mark.parametrize("extra", ["gymnasium", "gymnax"])
def test_a_missing_extra_gives_the_command(extra, monkeypatch):
    monkeypatch.setitem(sys.modules, extra, None)
    with pytest.raises(jaxrl.InputError, match=rf'pip install "\.\[{extra}\]"'):
        jaxrl.make_env(f"{extra}:Anything-v0")


def test_a_table_that_gymnasium_draws_at_random_is_stored(tmp_path):
    env = jaxrl.make_env(name := "gymnasium:FrozenLake-v1(map_name=None)")
    experiment = read_config("frozenlake-q-learning", {"env.name": f"{name}+frame-stack"})
    Directory(tmp_path).begin(SerializedExperiment(experiment), RunSpec.of(experiment), {})
    toy_text_class.cache_clear()  # as in another process
    assert jaxrl.make_env(name).file != env.file
    assert jaxrl.load(tmp_path).experiment.points[0].env.file == env.file
    assert read_config(tmp_path / "config.toml").points[0].env.file == env.file
