"""The kth start of an instance is a function of the seed, the instance and k, and costs once."""

import functools

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import jaxrl
from jaxrl import Box, Discrete, Env, Outcome
from jaxrl.agents import QLearning, Random
from jaxrl.core.counter import Counter64
from jaxrl.core.noise import Uniform
from jaxrl.engine.member import loop
from jaxrl.envs import CartPole, FrozenLake
from tests.probes import Recorder, record

KEY = jax.random.key(0)
RESETS = []  # the size of each batch of costly resets


class Lottery(Env):
    """Shows the three uniform numbers that it started with. Its episodes end at random."""

    ending: float = 0.0
    scale: float = 1.0
    costly: bool = False

    observation_space, action_space = Box(0, 10, (3,)), Discrete(2)
    reset_noise, step_noise = Uniform((3,)), Uniform()

    def reset(self, noise):
        def counted(values):
            RESETS.append(values.size // 3)
            return values

        if self.costly:
            noise = jax.pure_callback(counted, noise, noise, vmap_method="expand_dims")
        return self.scale * noise

    def step(self, state, action, noise):
        return state, Outcome(state[0], noise < self.ending)

    def observe(self, state):
        return state


def starts_of(steps, count):
    """The first `count` starts of each instance in a recording, as `[instances, count, 3]`."""
    first = np.roll(steps.ended, 1, axis=0) | (np.arange(len(steps.ended)) == 0)[:, None]
    observations = np.swapaxes(steps.observation, 0, 1)
    return np.stack([x[own][:count] for x, own in zip(observations, first.T, strict=True)])


@functools.cache
def one_step_starts():
    return starts_of(record(Lottery(time_limit=1), 200, 100), 200)


def test_starts_of_one_step_episodes_are_uniform_and_never_repeat():
    other_seed = starts_of(record(Lottery(time_limit=1), 200, 100, seed=1), 200)
    rows = np.concatenate([one_step_starts(), other_seed]).reshape(-1, 3)
    assert len(np.unique(rows, axis=0)) == 40_000
    assert stats.kstest(rows, "uniform", axis=0).pvalue.min() > 0.001


@pytest.mark.parametrize("axis", [0, 1, 2], ids=["instances", "episodes", "elements"])
@pytest.mark.parametrize("lag", [1, 2])
def test_starts_are_independent(axis, lag):
    starts = np.moveaxis(one_step_starts(), axis, 0)
    pairs = np.histogram2d(starts[:-lag].ravel(), starts[lag:].ravel(), 8, [[0, 1]] * 2)[0]
    assert stats.chisquare(pairs.ravel()).pvalue > 0.001


@pytest.mark.parametrize("costly", [False, True])
@pytest.mark.parametrize("ending", [0.3, 1.0])
def test_a_start_depends_neither_on_its_time_nor_on_the_other_instances(costly, ending):
    found = starts_of(record(Lottery(ending=ending, costly=costly), 80, 7), 10)
    np.testing.assert_array_equal(found, one_step_starts()[:7, :10])


@pytest.mark.parametrize("length", [3, 40], ids=["selected", "gathered"])
def test_an_accelerator_gives_the_same_starts(length, request):
    expected = one_step_starts()[:7, :2]
    request.getfixturevalue("accelerator")
    np.testing.assert_array_equal(starts_of(record(Lottery(ending=0.95), length, 7), 2), expected)


@pytest.mark.parametrize(
    ("env", "agent"),
    [(Lottery(ending=0.6), Random()), (FrozenLake(), QLearning(learning_rate=0.5))],
    ids=["random", "table"],
)
def test_the_unrolled_loop_of_an_accelerator_trains_the_same_member(env, agent, request):
    def train():
        member, curves = jaxrl.train_member(env, agent, KEY, steps=3 * 1003, num_envs=3)
        return member.instances, member.episodes, agent.policy(member.agent_state), curves

    expected = train()
    request.getfixturevalue("accelerator")
    chex.assert_trees_all_close(train(), expected, rtol=1e-5)


def test_a_spare_from_a_cpu_is_not_used_after_an_accelerator_has_passed_it(monkeypatch):
    env = Lottery(time_limit=2)
    member = jaxrl.init_member(env, Random(), KEY, steps=1, num_envs=9)
    member = member._replace(spares=member.spares._replace(ready=jnp.ones(9, bool)))
    monkeypatch.setattr("jaxrl.engine.member.starts.prefers_branches", lambda: False)
    assert not loop.advance(env, Random(), member, jnp.array([4]))[0].spares.ready.any()


def test_the_next_episode_starts_in_the_environment_of_the_next_call():
    @jax.jit
    def train(env, member):
        return jaxrl.train_member(env, Random(), member, steps=50)[0]

    member = jaxrl.init_member(Lottery(), Random(), KEY, steps=1, num_envs=50)
    member = train(Lottery(ending=1.0, scale=0.0), train(Lottery(ending=0.5), member))
    assert not member.instances.state.any()


@pytest.mark.parametrize("members", [1, 256])
def test_a_costly_reset_runs_about_once_for_each_episode(members):
    def train(scale, key):
        env = Lottery(ending=0.01, scale=scale, costly=True)
        return jaxrl.train_member(env, Random(), key, steps=8000, num_envs=4)[0]

    scales, keys = jnp.linspace(1, 9, members), jax.random.split(KEY, members)
    RESETS.clear()
    trained = jax.block_until_ready(jax.jit(jax.vmap(train))(scales, keys))
    needed = trained.episodes.low.sum() + 4 * members
    assert needed <= sum(RESETS) < 1.6 * needed
    chex.assert_trees_all_close(
        jax.tree.map(lambda x: x[-1], trained.instances), train(scales[-1], keys[-1]).instances
    )


def test_starts_go_on_past_2_to_the_32_episodes():
    env, agent = CartPole(time_limit=1), Recorder()
    start = jaxrl.init_member(env, agent, KEY, steps=8)
    late = start._replace(episodes=jax.tree.map(jnp.atleast_1d, Counter64.of(2**32 - 4)))
    train = jax.jit(lambda member: jaxrl.train_member(env, agent, member, steps=8)[0])
    early, late = train(start), train(late)
    assert (late.episodes.high, late.episodes.low) == (1, 4)
    starts = [member.agent_state[1].observation[1:, 0, 0] for member in (early, late)]
    assert len(np.unique(starts)) == 14
