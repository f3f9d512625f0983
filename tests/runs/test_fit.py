import numpy as np
import pytest

import jaxrl
from jaxrl import FiniteModel
from jaxrl.agents import NFQ, TD, QLearning
from jaxrl.config.data import read_data
from jaxrl.config.reading import read_config
from jaxrl.envs import FrozenLake, RandomWalk, Table
from tests.probes import Counter, Forbidden, record

# A leads to B for nothing, and B ends the episode with a reward of 1 or 0.
ENV = Table.of(
    FiniteModel.from_outcomes([[[1, 1]], [[1, 1]]], 0.5, [[[0, 0]], [[1, 0]]], [[[0]], [[1]]])
)
DATA = {
    "observation": [0] + [1] * 8,
    "action": [0] * 9,
    "reward": [0, 0] + [1] * 6 + [0],
    "next_observation": [1] * 9,
    "terminated": [False] + [True] * 8,
}


@pytest.mark.slow
def test_batch_td_values_a_state_by_where_it_leads():
    run = jaxrl.fit(ENV, TD(gamma=1), DATA, iterations=50, sweep={"agent.learning_rate": [1, 0.5]})
    for point in (0, 1):
        assert run.policy(point).values == pytest.approx([0.75, 0.75])
        assert run.summary["points"][point]["value_error"] == pytest.approx([0.25])
    assert run.curves[0]["iterations"][-1] == run.summary["points"][0]["steps"] == 50
    assert run.curves[0]["largest_error"][0, :3].tolist() == [0.75, 0.75, 0]


def test_batch_td_gives_the_values_of_the_model_that_the_data_suggest():
    data = record(RandomWalk(), 50, num_envs=4)
    counts, paid = np.zeros((5, 5)), np.bincount(data.observation.ravel(), data.reward.ravel())
    np.add.at(counts, (data.observation, data.next_observation), ~data.terminated)
    expected = np.linalg.solve(np.diag(np.bincount(data.observation.ravel())) - counts, paid)
    assert jaxrl.fit(RandomWalk(), TD(gamma=1), data).policy().values == pytest.approx(
        expected, abs=1e-5
    )


@pytest.mark.parametrize(
    ("agent", "changes", "message"),
    [
        (QLearning(), {}, "cannot learn from fixed data"),
        (TD(lambda_=0.5), {}, "agent.lambda_: has no meaning"),
        (NFQ(epsilon=0.5), {}, "agent.epsilon: has no effect with fixed data"),
        (TD(), {"reward": [[0], [0, 1]]}, "data.reward: is ragged"),
        (TD(), {"terminated": None}, "data.terminated: is required"),
        (TD(), {"rewards": [0]}, "Did you mean 'reward'"),
        (TD(), {"action": [0]}, r"data.action: has the shape \(1,\)"),
        (TD(), {"observation": [2] * 9}, r"data.observation: is 2 at \[0\]"),
        (TD(), {"reward": [np.nan] * 9}, "data.reward: is nan"),
    ],
)
def test_bad_input_is_refused(agent, changes, message):
    with pytest.raises(jaxrl.InputError, match=message):
        jaxrl.fit(ENV, agent, DATA | changes)


def every_outcome(env):
    """The model as data: right, provided that the outcomes of an action are equally likely."""
    model = jaxrl.model_of(env)
    assert np.allclose(model.probability, 1 / model.probability.shape[2])
    states, actions, _ = np.indices(model.reward.shape)
    columns = states, actions, model.reward, model.next_state, model.terminal
    return dict(zip(DATA, columns, strict=True))


def test_fitted_q_iteration_on_full_data_reaches_the_optimum(tmp_path):
    np.savez(tmp_path / "lake.npz", **every_outcome(FrozenLake()))
    agent = NFQ(gamma=0.9, reward_scale=1, batch_size=256, hidden_sizes=(32,), learning_rate=5e-3)
    run = jaxrl.fit(
        FrozenLake(), agent, tmp_path / "lake.npz", iterations=150, out=tmp_path / "run"
    )
    (point,) = run.summary["points"]
    assert point["q_error"][0] < 1e-3
    assert point["optimality_gap"][0] < 1e-6
    again = read_config(tmp_path / "run/config.toml")
    assert again.points == run.experiment.points
    np.testing.assert_array_equal(again.data.reward, run.experiment.data.reward)


@pytest.mark.slow
def test_fitting_learns_from_a_poor_policy_and_honours_masks():
    data = jaxrl.collect(Forbidden(), lambda *_: 0, steps=1001, epsilon=0.5, num_envs=4)
    assert len(data["reward"]) == 1001
    assert np.mean(data["action"] == 0) == pytest.approx(0.5 + (1 / 3 + 1 / 2) / 4, abs=0.05)
    run = jaxrl.fit(Forbidden(), NFQ(gamma=0.9), data, iterations=20)
    np.testing.assert_allclose(run.policy().q_values(0), [0.9, 1.9, 2.9], atol=0.01)
    with pytest.raises(jaxrl.InputError, match=r"data\.next_mask: is required"):
        jaxrl.fit(Forbidden(), NFQ(), data | {"next_mask": None})


def test_collected_steps_are_in_order():
    data = jaxrl.collect(Counter(), steps=7, num_envs=2)
    assert data["observation"].tolist() == [0, 1, 2, 0, 0, 1, 2]
    assert data["truncated"].tolist() == [0, 0, 1, 0, 0, 0, 1]
    with pytest.raises(jaxrl.InputError, match="took the action 7"):
        jaxrl.collect(Counter(), lambda *_: 7, steps=2)
    with pytest.raises(jaxrl.InputError, match=r"gives float32\[\]"):
        jaxrl.collect(Counter(), lambda *_: 0.9, steps=2)


def test_a_column_of_rewards_is_read_and_impossible_values_are_not():
    assert read_data(ENV, DATA | {"reward": np.ones((9, 1))}).reward.shape == (9,)
    with pytest.raises(jaxrl.InputError, match="observation: is outside its space"):
        read_data(Counter(), DATA | {"observation": [-1] * 9})
    frames = dict.fromkeys(("observation", "next_observation"), np.ones((9, 10, 5, 1)))
    with pytest.raises(jaxrl.InputError, match="looks scaled"):
        read_data(jaxrl.envs.Catch(), DATA | frames)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"action": None}, "data.action: is required"),
        ({"observation": np.array([[0], [0, 1]], object)}, "data.observation: is ragged"),
        ({"next_observation": [1] * 8}, r"data.next_observation: has the shape \(8,\)"),
        ({"reward": [0] * 8 + [np.inf]}, r"data.reward: is inf at \[8\]"),
        ({"reward": [0] * 8}, r"data.reward: has the shape \(8,\)"),
        ({"reward": [1e300] * 9}, r"data.reward: is 1e\+300"),
        ({"action": [0.5] * 9}, "data.action: is 0.5"),
        ({"terminated": ["no"] * 9}, "data.terminated: should be an array of numbers"),
    ],
)
def test_a_bad_file_is_refused_by_name(changes, message, tmp_path):
    np.savez(tmp_path / "d.npz", **{x: y for x, y in (DATA | changes).items() if y is not None})
    with pytest.raises(jaxrl.InputError, match=f"d.npz: {message}"):
        jaxrl.fit(ENV, NFQ(), tmp_path / "d.npz")


def test_a_file_that_is_missing_or_cut_short_is_refused(tmp_path):
    with pytest.raises(jaxrl.InputError, match="cannot be read"):
        jaxrl.fit(ENV, NFQ(), path := tmp_path / "d.npz")
    np.savez(path, **DATA)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(jaxrl.InputError, match=r"is not a whole \.npz file"):
        jaxrl.fit(ENV, NFQ(), path)
