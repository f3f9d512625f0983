"""Letting an agent decide only every few steps."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jaxrl.core import FieldError, Outcome, field, summation
from jaxrl.envs.wrappers.base import Wrapper


class Timed(NamedTuple):
    inner: Any
    length: Array  # of the episode so far, so that no repeat runs past the time limit


class ActionRepeat(Wrapper):
    """Takes each action several times, unless the episode ends or the action becomes illegal.

    The agent gets the sum of the rewards, and `steps` counts its decisions. The time limit, the
    length of an episode and its discounted return still count the steps of the environment.
    """

    repeat: int = field(4, ge=1, le=1024, help="Steps that an action lasts.")

    def validate(self) -> None:
        super().validate()
        if self.step_limit is None:
            raise FieldError("repeat", "needs episodes. A bandit's score is that of one pull.")
        if self.takes_turns:
            raise FieldError("repeat", "would repeat an action for the other side too.")

    @property
    def step_noise(self) -> Any:
        return jax.tree.map(
            lambda x: dataclasses.replace(x, shape=(self.repeat, *x.shape)), self.inner.step_noise
        )

    def inner_state(self, state: Timed) -> Any:
        return state.inner

    def reset(self, noise: Any) -> Timed:
        return Timed(self.inner.reset(noise), jnp.int32(0))

    def step(self, state: Timed, action: Array, noise: Any) -> tuple[Timed, Outcome]:
        def once(carry: tuple[Timed, Array], noise: Any) -> tuple[tuple[Timed, Array], Outcome]:
            old, going = carry
            inner, outcome = self.inner.step(old.inner, action, noise)
            new = optax.tree.where(going, Timed(inner, old.length + 1), old)
            outcome = jax.tree.map(lambda x: jnp.where(going, jnp.float32(x), 0), outcome)
            going &= (outcome.terminated + outcome.truncated == 0) & (new.length < self.step_limit)
            if (mask := self.inner.mask(inner)) is not None:
                going &= mask[action]
            return (new, going), outcome

        (following, _), each = jax.lax.scan(once, (state, jnp.bool(True)), noise, self.repeat)
        total, duration = jax.tree.map(summation.stable_sum, each), following.length - state.length
        metrics = {
            name: x if name.startswith("cumulative_") else x / duration
            for name, x in (total.metrics or {}).items()
        }
        ending = total.terminated > 0, total.truncated > 0
        return following, Outcome(
            total.reward, *ending, metrics, duration=duration, rewards=each.reward
        )
