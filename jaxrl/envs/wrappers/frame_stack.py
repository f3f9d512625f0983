"""Showing an agent its last few observations."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl.core import Box, Discrete, FieldError, Outcome, Space, field
from jaxrl.core.fields import INT32_MAX
from jaxrl.envs.wrappers.base import Wrapper


class Stacked(NamedTuple):
    inner: Any
    observation: Array


class FrameStack(Wrapper):
    """Shows the last observations together, oldest first. An episode starts with its first in all.

    Arrays are joined along their last axis, which for an image is the channels. Discrete
    observations become the digits of one number, so a table can use them.
    """

    frames: int = field(4, ge=1, le=64, help="Observations in a stack.")

    def validate(self) -> None:
        super().validate()
        if self.takes_turns:
            raise FieldError("frames", "would mix the observations of the two sides.")
        if isinstance(space := self.observation_space, Discrete) and space.n > INT32_MAX:
            raise FieldError("frames", f"makes more than {INT32_MAX:,} observations. Lower it.")

    @property
    def observation_space(self) -> Space:
        space = self.inner.observation_space
        if isinstance(space, Discrete):
            return Discrete(space.n**self.frames)
        low, high = np.tile(space.low, self.frames), np.tile(space.high, self.frames)
        return Box(low, high, dtype=space.dtype)

    @property
    def binary_rewards(self) -> bool:
        return self.inner.binary_rewards

    def inner_state(self, state: Stacked) -> Any:
        return state.inner

    def reset(self, noise: Any) -> Stacked:
        inner, space = self.inner.reset(noise), self.inner.observation_space
        frame = jnp.asarray(self.inner.observe(inner))
        if isinstance(space, Discrete):
            return Stacked(inner, frame * sum(space.n**digit for digit in range(self.frames)))
        return Stacked(inner, jnp.tile(frame, self.frames))

    def step(self, state: Stacked, action: Array, noise: Any) -> tuple[Stacked, Outcome]:
        inner, outcome = self.inner.step(state.inner, action, noise)
        frame, space = self.inner.observe(inner), self.inner.observation_space
        if isinstance(space, Discrete):
            stack = state.observation % space.n ** (self.frames - 1) * space.n + frame
        else:
            frame = jnp.atleast_1d(frame)
            stack = jnp.concatenate([state.observation[..., frame.shape[-1] :], frame], axis=-1)
        return Stacked(inner, stack), outcome

    def observe(self, state: Stacked) -> Array:
        return state.observation
