"""What DDPG and NAF share: a network that gives the best action itself, and noise around that."""

import math
from typing import Any

import jax.numpy as jnp
import numpy as np
from flax import linen as nn
from flax import struct
from jax import Array

from jaxrl import rules
from jaxrl.agents.n_step import Experience
from jaxrl.agents.off_policy import OffPolicy, OffPolicyState
from jaxrl.agents.policies import for_each
from jaxrl.backend import matmul_precision
from jaxrl.core import Box, Env, InputError, Policy, field
from jaxrl.core.noise import Normal, Uniform

PULL = 0.05  # on an aim beyond the bounds; from 0.01 to 1 all work on the pendulum


class ContinuousNetwork(nn.Module):
    """Subclasses work with *unit* actions, which are flat and lie in [-1, 1]."""

    torso: Any
    space: Box

    def __call__(self, observation: Array) -> Array:
        """The value of the best action."""
        return self.q_value(observation, self.best(observation))

    def best(self, observation: Array) -> Array:
        return self.confined(self.aim(observation))

    def aim(self, observation: Array) -> Array:
        """The best action, or a place beyond the bound that it lies on."""
        raise NotImplementedError

    def q_value(self, observation: Array, unit: Array) -> Array:
        raise NotImplementedError

    @property
    def size(self) -> int:
        return math.prod(self.space.shape)

    @nn.nowrap
    def confined(self, aim: Array) -> Array:
        """An element whose bounds are equal is -1, as in every stored action."""
        return jnp.where(np.ravel(self.space.low < self.space.high), jnp.clip(aim, -1, 1), -1.0)

    @nn.nowrap
    def to_unit(self, action: Array) -> Array:
        low, high = self.space.low, self.space.high
        return jnp.ravel((action - low) / np.where(low < high, high - low, 1) * 2 - 1)

    @nn.nowrap
    def from_unit(self, unit: Array) -> Array:
        low, high = self.space.low, self.space.high
        action = low + (unit.reshape(self.space.shape) + 1) / 2 * (high - low)
        return jnp.clip(action, low, high).astype(self.space.dtype)


class ContinuousPolicy(Policy):
    """Takes the network's best action. Values are in the environment's reward units."""

    network: ContinuousNetwork = struct.field(pytree_node=False)
    params: Any
    reward_scale: Array

    @matmul_precision()
    def __call__(self, observation: Array, mask: Array | None, key: Array) -> Array:
        best = self.network.bind(self.params).best
        return for_each(
            self.network.torso.space, lambda x: self.network.from_unit(best(x)), observation
        )

    @matmul_precision()
    def state_values(self, observation: Array) -> Array:
        return (
            for_each(self.network.torso.space, self.network.bind(self.params), observation)
            / self.reward_scale
        )

    @matmul_precision()
    def q_value(self, observation: Array, action: Array) -> Array:
        unit = self.network.to_unit(jnp.asarray(action))
        return self.network.bind(self.params).q_value(observation, unit) / self.reward_scale


class Continuous(OffPolicy):
    """Acts at random until learning starts. Its memory is its latest noise."""

    n_step: int = 1
    noise_std: float = field(0.2, ge=0, help="Of exploring, as a share of half an action's range.")
    noise_correlation: float = field(
        0.0, ge=0, lt=1, help="From step to step. Above 0 the noise is Ornstein-Uhlenbeck's."
    )

    def check_env(self, env: Env) -> None:
        space = env.action_space
        if not (isinstance(space, Box) and space.bounded.all() and space.dtype.kind == "f"):
            raise InputError(f"it needs continuous actions with finite bounds, not {space}.")
        super().check_env(env)

    def error(self, online: Any, target: Any, item: Experience) -> Array:
        value = rules.td_target(item.reward, item.discount, target(item.next_observation))
        return value - online.q_value(item.observation, online.to_unit(item.action))

    def other_loss(self, online: Any, item: Experience) -> Array:
        """Draws the aim back to the bounds, beyond which no other gradient reaches it.

        With the usual tanh in place of this, some seeds stay stuck at one end for good.
        """
        return PULL * jnp.sum(nn.relu(jnp.abs(online.aim(item.observation)) - 1) ** 2)

    def policy(self, state: Any) -> ContinuousPolicy:
        return ContinuousPolicy(state.network, state.params, jnp.float32(self.reward_scale))

    def initial_memory(self, state: Any) -> Array:
        return jnp.zeros(state.network.size, jnp.float32)

    def act_noise(self, env: Env) -> tuple[Normal, Uniform]:
        size = math.prod(env.action_space.shape)
        return Normal((size,)), Uniform((size,))

    def act(
        self,
        state: OffPolicyState,
        memory: Array,
        observation: Array,
        mask: Array | None,
        noise: Any,
    ) -> tuple[Array, Array]:
        network: Any = state.network
        kept = self.noise_correlation
        memory = jnp.float32(kept * memory + jnp.sqrt(1 - kept**2) * noise[0])
        unit = network.bind(state.params).best(observation) + self.noise_std * memory
        waiting = state.clock.steps.as_float() < self.learning_starts * self.replay
        return memory, network.from_unit(jnp.where(waiting, 2 * noise[1] - 1, unit))
