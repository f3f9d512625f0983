import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxrl
from jaxrl import Box, Discrete, InputError, field
from jaxrl.agents import DDPG, DQN, LinearQ, QLearning
from jaxrl.envs import Pendulum
from tests.probes import Counter

KEY = jax.random.key(0)


class Numbered(Counter):
    """Observes its steps so far, counted from `first`."""

    first: int = field(0, static=False, help="The first observation.")
    observation_space = Discrete(3)

    def observe(self, state):
        return jnp.int32(state) + self.first


class Sensor(Counter):
    """Its last element reads `value` after two steps."""

    size: int = field(2, help="Elements of an observation.")
    value: float = field(0.0, help="What is read. -1 stands for NaN.")

    @property
    def observation_space(self):
        return Box(0, 4, (self.size,))

    def observe(self, state):
        value = jnp.where(self.value == -1, jnp.nan, self.value)
        return jnp.ones(self.size).at[-1].set(jnp.where(state == 2, value, 1))


def train(env, agent):
    return jaxrl.train(env, agent, steps=2000, seeds=1, curve_points=1)


@pytest.mark.parametrize(
    ("fields", "wrong"),
    [
        ({"first": 1, "ends_at": 3}, 3),
        ({"first": -1, "ends_at": 3}, -1),
        ({"time_limit": 3}, 3),  # a learner bootstraps from the observation at a time limit
    ],
)
def test_an_observation_outside_its_space_stops_training(fields, wrong):
    with pytest.raises(
        InputError, match=rf"Numbered\.observe gave the observation {wrong}, .* 0 to 2"
    ):
        train(Numbered(**fields), QLearning())


def test_the_last_observation_of_a_terminated_episode_is_never_used():
    assert train(Numbered(ends_at=3), QLearning()).summary["points"][0]["mean"] == 3


def test_tile_coding_does_not_hide_nan_and_rounding_is_allowed():
    with pytest.raises(InputError, match=r"the observation nan in element \[1\]"):
        train(Sensor(value=-1), LinearQ())
    with pytest.raises(InputError, match=r"4.5 in element \[1\], .* from 0 to 4"):
        train(Sensor(value=4.5), LinearQ())
    assert train(Sensor(value=np.nextafter(np.float32(4), 5)), LinearQ()).finished


@pytest.mark.slow
def test_a_network_is_not_blamed_for_a_long_observation_with_nan():
    with pytest.raises(InputError, match=r"nan in element \[39\]"):
        train(Sensor(size=40, value=-1), DQN())


@pytest.mark.slow
def test_the_observations_of_a_diverged_member_stop_no_other():
    sweep = {"agent.learning_rate": [1e30, 1e-3]}
    run = jaxrl.train(Pendulum(), DDPG(), steps=2000, seeds=1, sweep=sweep, confirm_points=0)
    assert [point["diverged"] for point in run.summary["points"]] == [1, 0]


@pytest.mark.slow
def test_the_pure_function_raises_where_it_can():
    def train_member(first):
        return jaxrl.train_member(Numbered(first=first, ends_at=3), QLearning(), KEY, steps=10)[0]

    with pytest.raises(InputError, match="the observation 3"):
        train_member(1)
    assert jax.vmap(train_member)(jnp.arange(2)).diverged.tolist() == [False, True]


def test_the_check_can_be_switched_off():
    settings = {"steps": 2000, "seeds": 1, "curve_points": 1, "check_observations": False}
    assert jaxrl.train(Sensor(value=4.5), LinearQ(), **settings).finished


@pytest.mark.slow
def test_a_simulation_that_blows_up_diverges_and_stops_no_other(caplog):
    class Growing(Counter):
        time_limit: int = 100
        factor: float = 1.0

        def step(self, state, action, noise):
            return (state := state * self.factor + 1), jaxrl.Outcome(-state, False)

    run = jaxrl.train(Growing(), LinearQ(), steps=2000, seeds=1, sweep={"env.factor": [0.5, 9]})
    assert [point["diverged"] for point in run.summary["points"]] == [0, 1]
    assert "diverged, and Growing.observe gave the observation inf" in caplog.text
