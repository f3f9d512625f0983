"""A user's agent around DQN, which a stored run names. Its digest covers this, so leave it."""

import jax.numpy as jnp

import jaxrl

INNER = {"hidden_sizes": (4,), "batch_size": 8, "buffer_size": 64, "learning_starts": 16}


class Outer(jaxrl.Policy):
    inner: jaxrl.Policy

    def __call__(self, observation, mask, key):
        return self.inner(observation, mask, key)


class Counting(jaxrl.Agent):
    default_num_envs = 16

    def init(self, key, env, budget):
        return jaxrl.agents.DQN(**INNER).init(key, env, budget), jnp.int32(0)

    def act(self, state, *arguments):
        return jaxrl.agents.DQN(**INNER).act(state[0], *arguments)

    def learn(self, state, *arguments):
        inner, memory, metrics = jaxrl.agents.DQN(**INNER).learn(state[0], *arguments)
        return (inner, state[1] + 1), memory, metrics

    def policy(self, state):
        return Outer(jaxrl.agents.DQN(**INNER).policy(state[0]))

    def act_noise(self, env):
        return jaxrl.agents.DQN(**INNER).act_noise(env)

    def learn_noise(self, env, num_envs):
        return jaxrl.agents.DQN(**INNER).learn_noise(env, num_envs)
