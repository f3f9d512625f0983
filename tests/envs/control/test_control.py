"""Mountain car, the Acrobot and the pendulum against Gymnasium's."""

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxrl import Policy, evaluate
from jaxrl.backend.trigonometry import sin_cos, small_sin_cos
from jaxrl.envs import Acrobot, MountainCar, Pendulum
from jaxrl.envs.control.acrobot import AcrobotState
from jaxrl.envs.control.mountain_car import MountainCarState
from jaxrl.envs.control.pendulum import PendulumState
from tests.probes import record

PI = np.pi
# Gymnasium's name, our state, and the ends of the states to try.
TWINS = {
    MountainCar: ("MountainCar-v0", MountainCarState, [-1.2, -0.07], [0.6, 0.07]),
    Acrobot: ("Acrobot-v1", AcrobotState, [-PI, -PI, -4, -9], [PI, PI, 4, 9]),
    Pendulum: ("Pendulum-v1", PendulumState, [-PI, -8], [PI, 8]),
}
# Other physics: our field, Gymnasium's attribute and a value.
OTHER = {
    MountainCar: [("force", "force", 0.002), ("gravity", "gravity", 0.001)],
    Acrobot: [
        ("upper_mass", "LINK_MASS_1", 1.5),
        ("lower_mass", "LINK_MASS_2", 0.6),
        ("time_step", "dt", 0.1),
    ],
    Pendulum: [
        ("gravity", "g", 4),
        ("mass", "m", 2),
        ("length", "l", 0.7),
        ("time_step", "dt", 0.1),
    ],
}


@pytest.mark.parametrize("other", [False, True], ids=["standard", "other"])
@pytest.mark.parametrize("cls", TWINS)
def test_single_steps_agree_everywhere(cls, other):
    name, state_class, low, high = TWINS[cls]
    theirs, changes = gymnasium.make(name).unwrapped, OTHER[cls] * other
    env = cls(**{field: value for field, _, value in changes})
    vars(theirs).update({attribute: value for _, attribute, value in changes})
    generator = np.random.default_rng(0)
    states = np.float32(generator.uniform(low, high, (1000, len(low))))
    actions = (
        np.float32(generator.uniform(-3, 3, (1000, 1))) if cls is Pendulum else np.arange(1000) % 3
    )

    @jax.jit
    @jax.vmap
    def step(state, action):
        state, outcome = env.step(state_class(*state), action, ())
        return env.observe(state), outcome.reward, outcome.terminated

    ours = jax.device_get(step(states, actions))
    for state, action, *result in zip(states, actions, *ours, strict=True):
        theirs.state = np.float64(state)
        observation, reward, terminated, _, _ = theirs.step(action)
        np.testing.assert_allclose(result[0], observation, atol=2e-5, rtol=1e-5)
        assert result[1:] == [pytest.approx(reward, abs=1e-5), terminated]
    assert ours[2].any() == (cls is not Pendulum)


@pytest.mark.parametrize("cls", TWINS)
def test_episodes_spaces_and_starts_agree(cls):
    env, theirs = cls(), gymnasium.make(TWINS[cls][0])
    steps = record(env, env.time_limit, 500)
    starts = np.array([theirs.reset(seed=seed)[0] for seed in range(500)])
    for end in (np.min, np.max):
        error = np.abs(end(steps.observation[0], axis=0) - end(starts, axis=0))
        assert (error <= 0.05 * np.ptp(starts, axis=0)).all()

    first = np.float64(steps.observation[0, 0])
    angles = {MountainCar: 0, Pendulum: 1, Acrobot: 2}[cls]
    pairs = first[: 2 * angles].reshape(-1, 2)
    theirs.unwrapped.state = np.append(np.arctan2(pairs[:, 1], pairs[:, 0]), first[2 * angles :])
    for time in range(env.time_limit):
        observation, _, terminated, truncated, _ = theirs.step(steps.action[time, 0])
        if time < 50:  # after that, rounding grows wherever motion is chaotic
            np.testing.assert_allclose(steps.next_observation[time, 0], observation, atol=1e-3)
    assert (steps.terminated[-1, 0], steps.truncated[-1, 0]) == (terminated, truncated)
    np.testing.assert_allclose(env.observation_space.low, theirs.observation_space.low)
    np.testing.assert_allclose(env.observation_space.high, theirs.observation_space.high)
    assert env.solved_at == theirs.spec.reward_threshold


def test_the_acrobots_speeds_are_limited():
    state, _ = jax.jit(Acrobot(time_step=1e-4).step)(AcrobotState(0.0, 0.0, 20.0, -40.0), 1, ())
    np.testing.assert_allclose(state[2:], [4 * PI, -9 * PI], rtol=1e-6)


class NearTheFlag(MountainCar):
    def reset(self, noise):
        return MountainCarState(jnp.float32(0.49), jnp.float32(0.02))


class Idle(Policy):
    def __call__(self, observation, mask, key):
        return jnp.int32(1)


def test_the_flag_and_the_time_limit():
    state, outcome = NearTheFlag().step(NearTheFlag().reset(None), 2, ())
    np.testing.assert_allclose(state, [0.510748, 0.020748], atol=1e-6)
    assert outcome.terminated
    last = record(NearTheFlag(time_limit=1), 1)
    assert last.terminated.all() and not last.truncated.any()
    assert evaluate(MountainCar(), Idle(), jax.random.key(0), 3)["episode_length"] == 200


@pytest.mark.parametrize(("function", "most"), [(small_sin_cos, PI / 2), (sin_cos, 8 * PI)])
def test_the_polynomials_are_as_exact_as_they_say(function, most):
    angles = np.linspace(-most, most, 100_001, dtype=np.float32)
    exact = np.sin(np.float64(angles)), np.cos(np.float64(angles))
    np.testing.assert_allclose(jax.jit(function)(angles), exact, rtol=0, atol=3e-7)
