import numpy as np
import pytest

import jaxrl
from jaxrl import FiniteModel, InputError

# State 0 may stay for 1, or gamble on reaching state 1, which ends the episode, for 10.
DENSE = np.array([[[1, 0], [0.5, 0.5]], [[0, 0], [0, 0]]])
REWARD = np.array([[[1, 0], [0, 10]], [[0, 0], [0, 0]]])


def test_dense_arrays_give_the_values_worked_by_hand():
    model = FiniteModel.from_dense(DENSE, REWARD, terminal=[False, True])
    solution = jaxrl.solve(model, gamma=0.5)
    np.testing.assert_allclose(solution.q, [[1 + 10 / 3, 20 / 3], [-np.inf, -np.inf]])
    expected = FiniteModel.from_dense(DENSE, [[1, 5], [0, 0]], terminal=[False, True])
    np.testing.assert_allclose(jaxrl.solve(expected, gamma=0.5).value, [20 / 3, 0])


def test_masks_and_start_distributions_count():
    model = FiniteModel.from_outcomes(
        [[[0], [0]], [[1], [1]]],
        1,
        [[[1], [9]], [[2], [3]]],
        mask=[[1, 0], [1, 1]],
        start=[0.25, 0.75],
    )
    assert jaxrl.solve(model, gamma=0).start_value == 0.25 * 1 + 0.75 * 3


def test_rewards_of_two_axes_belong_to_states_and_actions():
    model = FiniteModel.from_outcomes(np.zeros((2, 2, 2)), 0.5, [[1, 2], [3, 4]])
    assert jaxrl.solve(model, gamma=0).q.tolist() == [[1, 2], [3, 4]]


@pytest.mark.parametrize("terminal", [1, [1], [0, 2]])
def test_terminal_states_are_flags_and_not_numbers(terminal):
    with pytest.raises(InputError, match="true or false for each of the 2 states"):
        FiniteModel.from_dense(DENSE, REWARD, terminal)


def test_a_dense_model_becomes_sparse():
    assert FiniteModel.from_dense(np.eye(50)[:, None], 0).next_state.shape == (50, 1, 1)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"probability": [0.5, 0.4]}, r"action 0 in state 0 .* the sum 0.9"),
        ({"probability": [1.5, -0.5]}, "lowest is -0.5"),
        ({"probability": [np.nan, 1]}, "sum nan"),
        ({"next_state": [[[0, 1]]]}, "from 0 to 0"),
        ({"next_state": [[[0, 0.5]], [[0, 0]]]}, "from 0 to 1"),
        ({"next_state": [[[0, np.nan]]]}, "from 0 to 0"),
        ({"start": [0.5]}, "start has probabilities .* the sum 0.5"),
        ({"next_state": [0, 0]}, "should be .states, actions, outcomes."),
        ({"reward": np.inf}, "finite"),
        ({"reward": [1, 2, 3]}, "broadcast"),
        ({"start": 3}, "a state below 1"),
        ({"mask": False}, "State 0 has no legal action"),
        ({"next_state": np.broadcast_to(0, (2**14, 2**14, 1))}, "more than"),
    ],
)
def test_bad_arrays_are_refused(changes, message):
    with pytest.raises(InputError, match=message):
        FiniteModel.from_outcomes(
            **{"next_state": [[[0, 0]]], "probability": 0.5, "reward": 0} | changes
        )


@pytest.mark.parametrize("reward", [np.full((2, 1), -1), np.full((2, 1, 2), -1)])
def test_a_terminal_state_is_worth_nothing_whatever_its_rows_say(reward):
    model = FiniteModel.from_dense([[[1, 0]], [[1, 0]]], reward, terminal=[True, False])
    assert jaxrl.solve(model, gamma=1).value.tolist() == [0, -1]
    leaving = FiniteModel.from_dense([[[0, 1]], [[1, 0]]], reward, terminal=[True, False], start=1)
    assert jaxrl.solve(leaving, gamma=0.5).value.tolist() == [0, -1]
