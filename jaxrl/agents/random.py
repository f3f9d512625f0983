"""The baseline that every learner should beat."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

from jaxrl import rules
from jaxrl.core import Agent, ArraySpace, Box, Budget, Env, InputError, Metrics, Policy, Transition
from jaxrl.core.noise import Uniform, draw, sample


class RandomPolicy(Policy):
    """Chooses uniformly among the legal actions of `space`."""

    space: ArraySpace = struct.field(pytree_node=False)

    def __call__(
        self, observation: Any, mask: Array | None = None, key: Array | None = None
    ) -> Array:
        """Samples an action."""
        if key is None:
            raise InputError("A random policy needs a key, such as key=jax.random.key(0).")
        return self.choose(mask, draw(Uniform(self.space.shape), key))

    def probabilities(self, observation: Any, mask: Array | None = None) -> Array:
        """Returns the `[actions]` probabilities of discrete actions."""
        assert not isinstance(self.space, Box)
        return rules.uniform(self.space.n, mask)

    def choose(self, mask: Array | None, noise: Array) -> Array:
        """Turns uniform draws of the action's shape into a legal action."""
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
        """False, unless a subclass may look at them."""
        return type(self) is not Random

    def check_env(self, env: Env) -> None:
        """Checks that the actions have bounds."""
        if isinstance(env.action_space, Box) and not env.action_space.bounded.all():
            raise InputError("it needs actions with finite bounds.")

    def act_noise(self, env: Env) -> Uniform:
        """Declares a draw for each element of an action."""
        return Uniform(env.action_space.shape)

    def learn_noise(self, env: Env, num_envs: int) -> tuple[()]:
        """Declares that learning draws nothing."""
        return ()

    def init(self, key: Array, env: Env, budget: Budget) -> RandomPolicy:
        """Returns the policy, which is the whole state."""
        return RandomPolicy(env.action_space)

    def act(
        self, state: RandomPolicy, memory: Any, observation: Any, mask: Array | None, noise: Array
    ) -> tuple[Any, Array]:
        """Samples a legal action."""
        return memory, state.choose(mask, noise)

    def learn(
        self, state: RandomPolicy, memory: Any, transitions: Transition, noise: tuple[()]
    ) -> tuple[RandomPolicy, Any, Metrics]:
        """Changes nothing."""
        return state, memory, {}

    def policy(self, state: RandomPolicy) -> RandomPolicy:
        """Returns the random policy."""
        return state
