"""A wrapper that lets an agent decide only every few steps."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jaxrl.core import FieldError, Outcome, field, summation
from jaxrl.envs.wrappers.base import Wrapper


class RepeatState(NamedTuple):
    """The inner state, and the episode's length so far, which stops a repeat at the time limit."""

    inner: Any
    length: Array


class ActionRepeat(Wrapper):
    """Repeats each action several times, unless the episode ends or the action becomes illegal.

    The agent receives the sum of the rewards, and `steps` counts its decisions. The time limit, the
    episode length and the discounted return still count the steps of the inner environment.
    """

    repeat: int = field(4, ge=1, le=1024, help="Number of steps that each action lasts.")

    def validate(self) -> None:
        """Rejects bandits and games in self-play."""
        super().validate()
        if self.step_limit is None:
            raise FieldError("repeat", "needs episodes. A bandit's score is that of one pull.")
        if self.takes_turns:
            raise FieldError("repeat", "would repeat an action for the other side too.")

    @property
    def step_noise(self) -> Any:
        """The inner environment's noise, with a leading axis for the repeats."""
        return jax.tree.map(
            lambda x: dataclasses.replace(x, shape=(self.repeat, *x.shape)), self.inner.step_noise
        )

    def inner_state(self, state: RepeatState) -> Any:
        """Drops the episode's length."""
        return state.inner

    def reset(self, noise: Any) -> RepeatState:
        """Resets the inner environment and the episode's length."""
        return RepeatState(self.inner.reset(noise), jnp.int32(0))

    def step(self, state: RepeatState, action: Array, noise: Any) -> tuple[RepeatState, Outcome]:
        """Repeats the action. It sums rewards and cumulative metrics, and averages the others."""

        def substep(carry: tuple[RepeatState, Array], noise: Any) -> tuple[Any, Outcome]:
            old, active = carry
            inner, outcome = self.inner.step(old.inner, action, noise)
            new = optax.tree.where(active, RepeatState(inner, old.length + 1), old)
            outcome = jax.tree.map(lambda x: jnp.where(active, jnp.float32(x), 0), outcome)
            active &= (outcome.terminated + outcome.truncated == 0) & (new.length < self.step_limit)
            if (mask := self.inner.mask(inner)) is not None:
                active &= mask[action]
            return (new, active), outcome

        (last, _), steps = jax.lax.scan(substep, (state, jnp.bool(True)), noise, self.repeat)
        total, duration = jax.tree.map(summation.stable_sum, steps), last.length - state.length
        metrics = {
            name: x if name.startswith("cumulative_") else x / duration
            for name, x in (total.metrics or {}).items()
        }
        ending = total.terminated > 0, total.truncated > 0
        outcome = Outcome(total.reward, *ending, metrics, duration=duration, rewards=steps.reward)
        return last, outcome
