"""The baseline that every learner should beat."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

from jaxrl import rules
from jaxrl.core import (
    Agent,
    Box,
    Budget,
    Discrete,
    Env,
    InputError,
    Metrics,
    Policy,
    Space,
    Transition,
)
from jaxrl.core.noise import Uniform, draw, sample


class RandomPolicy(Policy):
    """Uniform over the legal actions."""

    space: Space = struct.field(pytree_node=False)

    def __call__(self, observation: Array, mask: Array | None, key: Array) -> Array:
        return self.choose(mask, draw(Uniform(self.space.shape), key))

    def probabilities(self, observation: Array, mask: Array | None = None) -> Array:
        """For discrete actions."""
        assert isinstance(self.space, Discrete)
        return rules.uniform(self.space.n, mask)

    def choose(self, mask: Array | None, noise: Array) -> Array:
        """The action for uniform draws of the action's shape."""
        if isinstance(self.space, Box):
            low, high, dtype = self.space.low, self.space.high, self.space.dtype
            width = (high.astype(float) - low).astype(np.float32)
            if jnp.issubdtype(dtype, np.floating):
                return (low + noise * width).astype(dtype)
            steps = jnp.minimum(jnp.floor(noise * (width + 1)), width).astype(jnp.uint32)
            return (steps + low.astype(np.uint32)).astype(dtype)  # modular, so negatives work too
        if mask is None:
            return (noise * self.space.n).astype(jnp.int32)
        return sample(rules.uniform(self.space.n, mask), noise)


class Random(Agent):
    """Takes uniformly random legal actions and learns nothing."""

    @property
    def reads_observations(self) -> bool:
        return type(self) is not Random

    def check_env(self, env: Env) -> None:
        if isinstance(env.action_space, Box) and not env.action_space.bounded.all():
            raise InputError("it needs actions with finite bounds.")

    def act_noise(self, env: Env) -> Uniform:
        return Uniform(env.action_space.shape)

    def learn_noise(self, env: Env, num_envs: int) -> tuple[()]:
        return ()

    def init(self, key: Array, env: Env, budget: Budget) -> RandomPolicy:
        return RandomPolicy(env.action_space)

    def act(
        self, state: RandomPolicy, memory: Any, observation: Array, mask: Array | None, noise: Array
    ) -> tuple[Any, Array]:
        return memory, state.choose(mask, noise)

    def learn(
        self, state: RandomPolicy, memory: Any, transitions: Transition, noise: tuple[()]
    ) -> tuple[RandomPolicy, Any, Metrics]:
        return state, memory, {}

    def policy(self, state: RandomPolicy) -> RandomPolicy:
        return state
