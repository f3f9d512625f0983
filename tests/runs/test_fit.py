import numpy as np
import pytest

import jaxrl
from jaxrl import FiniteModel
from jaxrl.agents import TD, QLearning
from jaxrl.envs import RandomWalk, Table
from tests.probes import record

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
