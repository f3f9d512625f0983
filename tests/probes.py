"""Tiny environments and agents whose right answers are known by hand."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxrl import Box, Discrete, Env, Outcome, Transition, field, train_member
from jaxrl.agents import Random
from jaxrl.config import registry


class Counter(Env):
    """Observes how many steps it has taken, and pays 1 for each."""

    time_limit: int = 3
    ends_at: int = field(10**6, static=False, help="The step that terminates.")

    observation_space = Box(0, np.inf, ())
    action_space = Discrete(1)

    def reset(self, noise):
        return jnp.float32(0)

    def step(self, state, action, noise):
        return state + 1, Outcome(1.0, terminated=state + 1 >= self.ends_at)

    def observe(self, state):
        return state


class OneState(Counter):
    """The same, but every step looks alike."""

    time_limit: int = 5
    observation_space = Discrete(1)

    def observe(self, state):
        return jnp.int32(0)


class ShortOrLong(Counter):
    """Episodes last 1 or 100 steps, with equal chance."""

    time_limit: int = 100

    def step(self, state, action, noise):
        return state + 1, Outcome(1.0, (state == 0) & jax.random.bernoulli(noise))


class Forbidden(Env):
    """Two steps. Action a pays a, but the best one, 2, is legal only on the first step."""

    observation_space = Discrete(2)
    action_space = Discrete(3)

    def reset(self, noise):
        return jnp.int32(0)

    def step(self, state, action, noise):
        metrics = {"illegal": ~self.mask(state)[action]}
        return jnp.int32(1), Outcome(action, state == 1, metrics=metrics)

    def observe(self, state):
        return state

    def mask(self, state):
        return jnp.array([True, True, state == 0])


class Throttle(Counter):
    """Has a continuous action, which is also the reward."""

    action_space = Box(-1, 3, (1,))

    def step(self, state, action, noise):
        return state + 1, Outcome(action[0], False)


class Recorder(Random):
    """Acts at random and keeps its last rollout. Its memory counts its actions."""

    rollout_length: int = field(8, help="Steps in a rollout.")

    def init(self, key, env, budget):
        shape = (self.rollout_length, budget.num_envs)
        return super().init(key, env, budget), Transition.zeros(env, shape), jnp.zeros(shape[1])

    def initial_memory(self, state):
        return jnp.float32(0)

    def act(self, state, memory, observation, mask, noise):
        return memory + 1, state[0].choose(mask, noise)

    def learn(self, state, memory, transitions, noise):
        return (state[0], transitions, memory), memory, {}

    def policy(self, state):
        return state[0]


def record(env, length, num_envs=1, seed=0):
    """`[length, num_envs]` transitions of random play, as the engine hands them to an agent."""
    agent, key = Recorder(rollout_length=length), jax.random.key(seed)
    run = jax.jit(lambda: train_member(env, agent, key, steps=length * num_envs, num_envs=num_envs))
    return jax.device_get(run()[0].agent_state[1])


def numbers(tree):
    """A pytree on the host, with its keys as plain numbers."""

    def plain(x):
        is_key = jax.dtypes.issubdtype(jnp.result_type(x), jax.dtypes.prng_key)
        return np.asarray(jax.random.key_data(x) if is_key else x)

    return jax.tree.map(plain, tree)


def presets():
    """Their names, as parameters that are skipped where an extra is missing."""
    return [
        pytest.param(name, marks=[pytest.mark.gymnax] * ("gymnax:" in file.read_text()))
        for name, file in registry.presets().items()
    ]
