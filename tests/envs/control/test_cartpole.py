import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxrl import Policy, evaluate
from jaxrl.envs import CartPole
from jaxrl.envs.control.cartpole import CartPoleState
from tests.probes import record

OTHER_PHYSICS = {
    "gravity": 3.7,
    "cart_mass": 0.6,
    "pole_mass": 0.4,
    "pole_half_length": 0.8,
    "force": 7.0,
    "time_step": 0.03,
}


def reference(env):
    theirs = gymnasium.make("CartPole-v1").unwrapped
    theirs.gravity, theirs.force_mag, theirs.tau = env.gravity, env.force, env.time_step
    theirs.masspole, theirs.length = env.pole_mass, env.pole_half_length
    theirs.total_mass = env.cart_mass + env.pole_mass
    theirs.polemass_length = env.pole_mass * env.pole_half_length
    return theirs


class FromRest(CartPole):
    def reset(self, noise):
        return CartPoleState(*jnp.zeros(4))


class PushRight(Policy):
    def __call__(self, observation, mask, key):
        return jnp.int32(1)


@pytest.mark.parametrize("physics", [{}, OTHER_PHYSICS], ids=["standard", "other"])
def test_whole_episodes_agree_with_gymnasium(physics):
    env = CartPole(**physics)
    theirs, steps, fresh = reference(env), record(env, 1000), True
    for step in (jax.tree.map(lambda x, t=t: x[t, 0], steps) for t in range(1000)):
        if fresh:
            theirs.reset()
            theirs.state = np.float64(step.observation)
        observation, reward, fresh, _, _ = theirs.step(int(step.action))
        np.testing.assert_allclose(step.next_observation, observation, atol=2e-4)
        assert (step.reward, step.terminated) == (reward, fresh)
    assert steps.terminated.sum() > 20


def test_single_steps_agree_with_gymnasium_up_to_both_limits():
    env, theirs = CartPole(), reference(CartPole())
    states = np.float32(np.random.default_rng(0).uniform(-1, 1, (2000, 4)) * [2.4, 3, 0.2, 3])
    actions = np.arange(2000) % 2
    ours, outcome = jax.vmap(env.step)(CartPoleState(*states.T), actions, ())
    for state, action, *result in zip(
        states, actions, np.transpose(ours), np.array(outcome.terminated), strict=True
    ):
        theirs.reset()
        theirs.state = np.float64(state)
        observation, _, terminated, _, _ = theirs.step(action)
        np.testing.assert_allclose(result[0], observation, atol=1e-6)
        assert result[1] == terminated
    assert (np.abs(ours.position) > 2.4).any()


def test_spaces_limit_and_threshold_are_those_of_gymnasium():
    env, theirs = CartPole(), gymnasium.make("CartPole-v1")
    np.testing.assert_allclose(env.observation_space.high, theirs.observation_space.high)
    assert env.time_limit == theirs.spec.max_episode_steps
    assert env.solved_at == theirs.spec.reward_threshold


@pytest.mark.slow
def test_starts_fill_the_range_of_gymnasium():
    starts = record(CartPole(), 1, num_envs=2000).observation[0]
    np.testing.assert_allclose([starts.min(0), starts.max(0)], [[-0.05] * 4, [0.05] * 4], atol=5e-4)


def test_pushing_right_from_rest():
    env = FromRest()
    state, _ = env.step(env.reset(None), 1, ())
    np.testing.assert_allclose(state, [0, 0.195122, 0, -0.292683], atol=1e-6)
    assert evaluate(env, PushRight(), jax.random.key(0), episodes=1)["return"] == 9


def test_the_continuing_form_pays_for_the_failure_alone():
    result = evaluate(FromRest(continuing=True), PushRight(), jax.random.key(0), 1, gamma=0.9)
    assert result["return"] == -1
    assert result["discounted_return"] == pytest.approx(-(0.9**8))
