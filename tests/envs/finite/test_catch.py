import numpy as np
import pytest

import jaxrl
from jaxrl.envs import Catch
from tests.probes import record


def test_the_pixels_follow_the_rules():
    steps = record(Catch(rows=4, columns=3), 3, num_envs=200)
    ball, paddle = steps.observation[0, :, 0, :, 0].argmax(axis=1), np.ones(200, int)
    for time in range(3):
        paddle = np.clip(paddle + steps.action[time] - 1, 0, 2)
        expected = np.zeros((200, 4, 3, 1), np.uint8)
        expected[range(200), time + 1, ball] = expected[range(200), 3, paddle] = 255
        np.testing.assert_array_equal(steps.next_observation[time], expected, strict=True)
        assert (steps.terminated[time] == (time == 2)).all()
    assert not steps.reward[:2].any()
    np.testing.assert_array_equal(steps.reward[2], np.where(ball == paddle, 1, -1))
    assert set(ball) == {0, 1, 2}


@pytest.mark.parametrize(("env", "value"), [(Catch(), 1), (Catch(rows=2), 3 / 5 - 2 / 5)])
def test_the_optimum_catches_what_is_in_reach(env, value):
    assert jaxrl.solve(env, gamma=1).start_value == pytest.approx(value)
