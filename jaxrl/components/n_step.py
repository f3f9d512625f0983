"""Folding each instance's stream of transitions into n-step experiences, as they arrive."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxrl import rules
from jaxrl.core import Clock, Env, Fields, Transition, field


class NStepSettings(Fields):
    """The fields of the n-step returns that a Q-network learns from."""

    n_step: int = field(8, ge=1, le=64, help="Most rewards in a target before it bootstraps.")
    cut_returns: bool = field(
        True,
        only_if={"n_step": lambda n: n > 1},
        help="End an n-step return before an action that was not greedy, as Watkins does.",
    )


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

    observation: Any
    action: Array
    reward: Array
    discount: Array
    next_observation: Any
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
        ended: `[n - 1, num_envs]`, whether each has reached the end of its episode, or was cut.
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

    def push(
        self, transitions: Transition, gamma: ArrayLike, cut: Array | None = None
    ) -> tuple["NStepWindow", Experience]:
        """Adds a rollout. No experience reaches across the end of an episode.

        Args:
            transitions: `[rollout_length, num_envs]` new steps.
            gamma: The discount factor.
            cut: `bool[rollout_length, num_envs]`, the steps before which the earlier experiences
                stop and bootstrap, such as those that explored. By default there are none.

        Returns:
            The window, and the `[rollout_length * num_envs]` experiences that the rollout has
                completed, oldest first.
        """

        def add(window: NStepWindow, inputs: Any) -> tuple[NStepWindow, Experience]:
            step, cut = inputs
            if cut is not None:
                window = window._replace(ended=window.ended | cut[None])
            longer = jax.vmap(jax.vmap(_extend), in_axes=(0, None))(window, step)
            queue = jax.tree.map(lambda old, new: jnp.concatenate([old, new[None]]), longer, step)
            oldest = jax.tree.map(lambda x: x[0], queue.experiences)
            return jax.tree.map(lambda x: x[1:], queue), oldest

        steps = NStepWindow(Experience.of(transitions, gamma), transitions.ended)
        window, experiences = jax.lax.scan(add, self, (steps, cut))
        return window, flatten_rollout(experiences)


def cuts(settings: NStepSettings, policy: Any, transitions: Transition) -> Array | None:
    """Returns the `cut` of `NStepWindow.push`: the actions that were not greedy, if any are cut.

    Args:
        settings: The fields of the returns.
        policy: Has the `q_values` that the actions were chosen by.
        transitions: `[rollout_length, num_envs]` steps.
    """

    def explored(step: Transition) -> Array:
        q = policy.q_values(step.observation)
        return rules.pick(q, step.action) < rules.best_value(q, step.mask)

    cutting = settings.cut_returns and settings.n_step > 1
    return jax.vmap(jax.vmap(explored))(transitions) if cutting else None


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
