"""The deep deterministic policy gradient (Lillicrap et al., 2016)."""

from typing import Any

import jax
from flax import linen as nn
from jax import Array

from jaxrl.agents.continuous import Continuous, ContinuousNetwork
from jaxrl.agents.n_step import Experience
from jaxrl.agents.networks import Head
from jaxrl.core import Env


class ActorCritic(ContinuousNetwork):
    def setup(self) -> None:
        self.actor, self.critic = Head(self.torso, self.size), Head(self.torso, 1)

    def aim(self, observation: Array) -> Array:
        return self.actor(observation)

    def q_value(self, observation: Array, unit: Array) -> Array:
        return self.critic(observation, unit)[0]


class DDPG(Continuous):
    """Q-learning for continuous actions, in which a second network learns to find the best one."""

    def build(self, env: Env) -> nn.Module:
        space: Any = env.action_space
        return ActorCritic(self.torso(env), space)

    def other_loss(self, online: Any, item: Experience) -> Array:
        """The actor climbs the critic, which must not bend to help it."""
        critic = online.clone().bind(jax.lax.stop_gradient(online.variables))
        value = critic.q_value(item.observation, online.best(item.observation))
        return super().other_loss(online, item) - value
