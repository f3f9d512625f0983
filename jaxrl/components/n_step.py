"""Folding each instance's stream of transitions into n-step experiences, as they arrive."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxrl import rules
from jaxrl.core import Clock, Env, Transition


class Experience(NamedTuple):
    """Up to n steps of one episode, whose target is `reward + discount * V(next_observation)`.

    Attributes:
        observation: The observation before the first step.
        action: The action of the first step.
        reward: The discounted sum of the rewards, a scalar.
        discount: Gamma to the power of the number of steps, a scalar. It is 0 if the episode
            terminated, and negative if the next value is the opponent's.
        next_observation: The observation after the last step.
        next_mask: `bool[actions]`, the legal actions there, or None if all always are.
        mask: Likewise, the legal actions before the first step.
    """

    observation: Array
    action: Array
    reward: Array
    discount: Array
    next_observation: Array
    next_mask: Array | None
    mask: Array | None

    @classmethod
    def of(cls, step: Transition, gamma: ArrayLike) -> "Experience":
        """Returns the one-step experience of a transition, or of each in a batch."""
        discount = jnp.float32(step.discount * gamma)
        rest = step.next_observation, step.next_mask, step.mask
        return cls(step.observation, step.action, step.reward, discount, *rest)


class NStepWindow(NamedTuple):
    """The last n - 1 steps of each instance, which wait for the steps that follow them.

    Attributes:
        experiences: `[n - 1, num_envs]` unfinished experiences, oldest first.
        ended: `[n - 1, num_envs]`, whether each has reached the end of its episode.
    """

    experiences: Experience
    ended: Array

    @classmethod
    def empty(cls, env: Env, n: int, num_envs: int) -> "NStepWindow":
        """Returns a window of placeholders, which `push` returns first: see `is_full`."""
        zeros = Transition.zeros(env, (n - 1, num_envs))
        return cls(Experience.of(zeros, 0.0), zeros.ended)

    def is_full(self, clock: Clock) -> ArrayLike:
        """Returns whether the steps that `clock` has counted have pushed out the placeholders."""
        return self.ended.size == 0 or clock.steps.as_float() >= self.ended.size

    def push(self, transitions: Transition, gamma: ArrayLike) -> tuple["NStepWindow", Experience]:
        """Adds a rollout. No experience reaches across the end of an episode.

        Args:
            transitions: `[rollout_length, num_envs]` new steps.
            gamma: The discount factor.

        Returns:
            The window, and the `[rollout_length * num_envs]` experiences that the rollout has
                completed, oldest first.
        """

        def add(window: NStepWindow, step: NStepWindow) -> tuple[NStepWindow, Experience]:
            longer = jax.vmap(jax.vmap(_extend), in_axes=(0, None))(window, step)
            queue = jax.tree.map(lambda old, new: jnp.concatenate([old, new[None]]), longer, step)
            oldest = jax.tree.map(lambda x: x[0], queue.experiences)
            return jax.tree.map(lambda x: x[1:], queue), oldest

        steps = NStepWindow(Experience.of(transitions, gamma), transitions.ended)
        window, experiences = jax.lax.scan(add, self, steps)
        return window, flatten_rollout(experiences)


def flatten_rollout(rollout: Any) -> Any:
    """Reshapes a pytree of `[rollout_length, num_envs, ...]` to `[steps, ...]`, oldest first."""
    return jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), rollout)


def _extend(earlier: NStepWindow, step: NStepWindow) -> NStepWindow:
    pair, ended = jax.tree.map(lambda *both: jnp.stack(both), earlier, step)
    reward, discount, last = rules.n_step_return(pair.reward, pair.discount, ended)
    observation, mask = jax.tree.map(
        lambda both: jax.lax.select_n(last, *both), (pair.next_observation, pair.next_mask)
    )
    experience = earlier.experiences._replace(
        reward=reward, discount=discount, next_observation=observation, next_mask=mask
    )
    return NStepWindow(experience, ended[0] | ended[1])
