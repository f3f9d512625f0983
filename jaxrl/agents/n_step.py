"""Folding each instance's stream of transitions into n-step ones, as they arrive."""

from typing import Any, NamedTuple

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


class Pending(NamedTuple):
    """The experiences of the last n - 1 steps, oldest first, which await the steps after them."""

    experiences: Experience  # [n - 1, num_envs]
    ended: Array  # whether each has reached the end of its episode

    @classmethod
    def blank(cls, transitions: Transition) -> "Pending":
        """Placeholders, from `[n - 1, num_envs]` transitions. `fold` returns them first."""
        return _begin(transitions, 0.0)


def fold(pending: Pending, transitions: Transition, gamma: ArrayLike) -> tuple[Pending, Experience]:
    """Takes `[T, num_envs]` new steps.

    Returns what is pending now, and `[T * num_envs]` finished experiences, oldest first.
    """

    def add(pending: Pending, step: Pending) -> tuple[Pending, Experience]:
        longer = jax.vmap(jax.vmap(_extend), in_axes=(0, None))(pending, step)
        queue = jax.tree.map(lambda old, new: jnp.concatenate([old, new[None]]), longer, step)
        return jax.tree.map(lambda x: x[1:], queue), jax.tree.map(lambda x: x[0], queue.experiences)

    pending, experiences = jax.lax.scan(add, pending, _begin(transitions, gamma))
    return pending, flattened(experiences)


def flattened(rollout: Any) -> Any:
    """`[T, num_envs]` as `[T * num_envs]`, oldest first."""
    return jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), rollout)


def one_step(step: Transition, gamma: ArrayLike) -> Experience:
    discount = jnp.float32(step.discount * gamma)
    following = step.next_observation, step.next_mask
    return Experience(step.observation, step.action, step.reward, discount, *following)


def _begin(step: Transition, gamma: ArrayLike) -> Pending:
    return Pending(one_step(step, gamma), step.ended)


def _extend(pending: Pending, step: Pending) -> Pending:
    pair, ended = jax.tree.map(lambda *both: jnp.stack(both), pending, step)
    reward, discount, last = rules.n_step_return(pair.reward, pair.discount, ended)
    following = jax.tree.map(
        lambda both: jax.lax.select_n(last, *both), (pair.next_observation, pair.next_mask)
    )
    experience = Experience(pair.observation[0], pair.action[0], reward, discount, *following)
    return Pending(experience, ended[0] | ended[1])
