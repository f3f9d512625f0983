import gymnasium
import jax
import numpy as np
import pytest

import jaxrl
from jaxrl import Box, Discrete, InputError
from jaxrl.agents import DQN, QLearning
from jaxrl.core.spaces import outside
from tests.probes import Counter


@pytest.mark.parametrize(
    ("space", "arguments"),
    [
        *((Discrete, [n]) for n in (0, -1, 2.5, "2", None, True, [2, 3])),
        (Box, [1, -1]),
        (Box, [0, np.nan]),
        (Box, [[0, 0], [1, 1, 1]]),
        (Box, [0, 1, (0,)]),
        (Box, [0, 1, 2.5]),
        (Box, [0, np.inf, (1,), np.int32]),
        (Box, [0, 300, (1,), np.uint8]),
    ],
)
def test_a_space_that_cannot_be_is_named(space, arguments):
    with pytest.raises(InputError, match=rf"^{space.__name__}\("):
        space(*arguments)


def test_loosely_typed_spaces_work():
    assert [type(Discrete(n).n) for n in (2.0, np.int64(2))] == [int, int]
    assert Box(0, 1, 1) == Box(0, 1, [1]) == Box([0], [1]) != Box(0, 1)


@pytest.mark.parametrize("name", ["observation_space", "action_space"])
@pytest.mark.parametrize("agent", [QLearning(), DQN()])
def test_a_gymnasium_space_is_named(name, agent):
    env = type("Mine", (Counter,), {name: gymnasium.spaces.Discrete(2)})()
    with pytest.raises(InputError, match=f"Mine.{name} is Discrete.*, from gymnasium"):
        jaxrl.train(env, agent, steps=2000)


def test_noise_is_a_module():
    from jaxrl.noise import Uniform

    assert Uniform is jaxrl.noise.Uniform


@pytest.mark.parametrize("compiled", [False, True])
def test_outside_takes_one_value_or_a_batch(compiled):
    test = jax.jit(outside, static_argnums=0) if compiled else outside
    box, values = Box(-1, [1, np.inf]), np.float32([[1, 9], [2, 0], [0, np.nan], [0, np.inf]])
    assert test(box, values).tolist() == [test(box, x) for x in values] == [False, True, True, True]
    assert test(Discrete(2), np.int32([[0, 2], [-1, 1]])).tolist() == [[False, True], [True, False]]
