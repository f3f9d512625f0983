"""Folding each instance's stream of transitions into n-step ones, as they arrive."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxrl import rules
from jaxrl.core import Transition


class Experience(NamedTuple):
    """Up to n steps of one episode. Its target is `reward + discount * V(next_observation)`."""

    observation: Array
    action: Array
    reward: Array
    discount: Array
    next_observation: Array
    next_mask: Array | None


def fold(
    pending: Transition, transitions: Transition, gamma: ArrayLike
) -> tuple[Transition, Experience]:
    """Takes the `[n - 1, num_envs]` steps that await their future, and `[T, num_envs]` new ones.

    Returns the steps that are pending now, and `[T * num_envs]` experiences, oldest first.
    """
    length, n = len(transitions.reward), len(pending.reward) + 1
    stream = jax.tree.map(lambda *parts: jnp.concatenate(parts), pending, transitions)

    def windows(steps: Array) -> Array:  # [n - 1 + T, num_envs] -> [n, T * num_envs]
        shifted = jnp.stack([steps[start : start + length] for start in range(n)])
        return shifted.reshape(n, -1, *steps.shape[2:])

    def fold_window(window: Transition) -> Experience:
        reward, discount, last = rules.n_step_return(
            window.reward, window.discount * gamma, window.ended
        )
        following = jax.tree.map(
            lambda steps: jax.lax.select_n(last, *steps),
            (window.next_observation, window.next_mask),
        )
        return Experience(window.observation[0], window.action[0], reward, discount, *following)

    experiences = jax.vmap(fold_window, in_axes=1)(jax.tree.map(windows, stream))
    return jax.tree.map(lambda steps: steps[length:], stream), experiences
