"""A wrapper that shows an agent its last few observations."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl.core import Box, Discrete, FieldError, Outcome, Space, field
from jaxrl.core.fields import INT32_MAX
from jaxrl.envs.wrappers.base import Wrapper


class Stacked(NamedTuple):
    """The inner state and the current stack of observations."""

    inner: Any
    observation: Array


class FrameStack(Wrapper):
    """Stacks the most recent observations into one, oldest first.

    At the start of an episode, the first observation fills the whole stack. Arrays are concatenated
    along their last axis, which for an image is the channels. Discrete observations become the
    digits of one number, so that tabular agents can use them.
    """

    frames: int = field(4, ge=1, le=64, help="Number of observations in a stack.")

    def validate(self) -> None:
        """Rejects games in self-play, and discrete stacks that overflow int32."""
        super().validate()
        if self.takes_turns:
            raise FieldError("frames", "would mix the observations of the two sides.")
        if isinstance(space := self.observation_space, Discrete) and space.n > INT32_MAX:
            raise FieldError("frames", f"makes more than {INT32_MAX:,} observations. Lower it.")

    @property
    def observation_space(self) -> Space:
        """The space of a whole stack."""
        space = self.inner.observation_space
        if isinstance(space, Discrete):
            return Discrete(space.n**self.frames)
        low, high = np.tile(space.low, self.frames), np.tile(space.high, self.frames)
        return Box(low, high, dtype=space.dtype)

    @property
    def binary_rewards(self) -> bool:
        """Stacking leaves the rewards unchanged."""
        return self.inner.binary_rewards

    def inner_state(self, state: Stacked) -> Any:
        """Drops the stack."""
        return state.inner

    def reset(self, noise: Any) -> Stacked:
        """Resets the inner environment, and fills the stack with its first observation."""
        inner, space = self.inner.reset(noise), self.inner.observation_space
        frame = jnp.asarray(self.inner.observe(inner))
        if isinstance(space, Discrete):
            return Stacked(inner, frame * sum(space.n**digit for digit in range(self.frames)))
        return Stacked(inner, jnp.tile(frame, self.frames))

    def step(self, state: Stacked, action: Array, noise: Any) -> tuple[Stacked, Outcome]:
        """Steps the inner environment, appends its observation and drops the oldest."""
        inner, outcome = self.inner.step(state.inner, action, noise)
        frame, space = self.inner.observe(inner), self.inner.observation_space
        if isinstance(space, Discrete):
            stack = state.observation % space.n ** (self.frames - 1) * space.n + frame
        else:
            frame = jnp.atleast_1d(frame)
            stack = jnp.concatenate([state.observation[..., frame.shape[-1] :], frame], axis=-1)
        return Stacked(inner, stack), outcome

    def observe(self, state: Stacked) -> Array:
        """Returns the stack."""
        return state.observation
