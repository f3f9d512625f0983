"""What the tabular and linear control agents share: they act on values and learn at each step."""

import abc
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxrl.agents.exploration import Explorer
from jaxrl.core import Env, Transition, field
from jaxrl.core.noise import Uniform, sample


class Memory(NamedTuple):
    """Each part is None for the agents that have no use for it."""

    next_action: Any = None  # the one that SARSA has already learned from, or -1
    trace: Any = None


class Stepwise(Explorer):
    """Its state has a `clock`."""

    gamma: float = field(0.99, ge=0, le=1, help="Discount for each step.")

    on_policy = False  # whether a target needs the next action

    @abc.abstractmethod
    def q_values(self, state: Any, observation: Array) -> Array:
        """`[actions]`: what actions are chosen by."""

    def initial_memory(self, state: Any) -> Memory:
        return Memory(next_action=jnp.int32(-1) if self.on_policy else None)

    def learn_noise(self, env: Env, num_envs: int) -> Any:
        return Uniform((num_envs,)) if self.on_policy else ()

    def act(
        self, state: Any, memory: Memory, observation: Array, mask: Array | None, noise: Array
    ) -> tuple[Memory, Array]:
        action = self._choose(state, observation, mask, noise)
        if self.on_policy:
            action = jnp.where(memory.next_action < 0, action, memory.next_action)
        return memory, action

    def look_ahead(self, state: Any, memory: Memory, step: Transition, noise: Any) -> Memory:
        """Chooses each instance's next action now, if a target needs it; `act` then takes it."""
        if not self.on_policy:
            return memory
        choose = jax.vmap(self._choose, (None, 0, 0, 0))
        return memory._replace(
            next_action=choose(state, step.next_observation, step.next_mask, noise)
        )

    def _choose(self, state: Any, observation: Array, mask: Array | None, noise: Array) -> Array:
        return sample(self.explore(self.q_values(state, observation), mask, state.clock), noise)


def only_step(transitions: Transition) -> Transition:
    """`[num_envs]` from a rollout of one step."""
    return jax.tree.map(lambda x: x[0], transitions)
