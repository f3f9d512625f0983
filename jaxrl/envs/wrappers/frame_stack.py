"""A wrapper that shows an agent its last few observations."""

from typing import Any, Literal, NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxrl.core import ArraySpace, Box, Discrete, FieldError, Outcome, Space, field
from jaxrl.core.fields import INT32_MAX
from jaxrl.core.images import channel_axis
from jaxrl.core.spaces import leaves, map_leaves, map_spaces
from jaxrl.envs.wrappers.base import Wrapper


class Stacked(NamedTuple):
    """The inner state and the current stack of observations."""

    inner: Any
    observation: Any


class FrameStack(Wrapper):
    """Stacks the most recent observations into one, oldest first.

    At the start of an episode, the first observation fills the whole stack. Images are concatenated
    along their channels, and other arrays along their last axis. Discrete observations become the
    digits of one number, so that tabular agents can use them. Each entry of a dictionary has a
    stack of its own.
    """

    frames: int = field(4, ge=1, le=64, help="Number of observations in a stack.")
    stack_axis: Literal["channels", "last"] = field(
        "channels", help="Axis along which images are stacked. A 2-D image gains channels."
    )

    def validate(self) -> None:
        """Rejects games in self-play, and discrete stacks that overflow int32."""
        super().validate()
        if self.takes_turns:
            raise FieldError("frames", "would mix the observations of the two sides.")
        if any(isinstance(x, Discrete) and x.n > INT32_MAX for x in leaves(self.observation_space)):
            raise FieldError("frames", f"makes more than {INT32_MAX:,} observations. Lower it.")

    @property
    def observation_space(self) -> Space:
        """The space of a whole stack."""

        def stacked(space: ArraySpace) -> ArraySpace:
            if isinstance(space, Discrete):
                return Discrete(space.n**self.frames)
            low, high = (self._tiled(space, x) for x in (space.low, space.high))
            return Box(low, high, dtype=space.dtype)

        return map_spaces(stacked, self.inner.observation_space)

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
        return Stacked(inner, map_leaves(self._filled, space, self.inner.observe(inner)))

    def step(self, state: Stacked, action: Array, noise: Any) -> tuple[Stacked, Outcome]:
        """Steps the inner environment, appends its observation and drops the oldest."""
        inner, outcome = self.inner.step(state.inner, action, noise)
        frame, space = self.inner.observe(inner), self.inner.observation_space
        return Stacked(inner, map_leaves(self._pushed, space, state.observation, frame)), outcome

    def observe(self, state: Stacked) -> Any:
        """Returns the stack."""
        return state.observation

    def _filled(self, space: ArraySpace, frame: Any) -> Array:
        if isinstance(space, Discrete):
            return jnp.asarray(frame) * sum(space.n**digit for digit in range(self.frames))
        return self._tiled(space, jnp.asarray(frame))

    def _pushed(self, space: ArraySpace, stack: Array, frame: Any) -> Array:
        if isinstance(space, Discrete):
            return stack % space.n ** (self.frames - 1) * space.n + frame
        frame, axis = self._aligned(space, jnp.asarray(frame))
        return jnp.concatenate([jnp.split(stack, [frame.shape[axis]], axis)[1], frame], axis)

    def _tiled(self, space: ArraySpace, frame: Any) -> Any:
        frame, axis = self._aligned(space, frame)
        return frame.__array_namespace__().concat([frame] * self.frames, axis=axis)

    def _aligned(self, space: ArraySpace, frame: Any) -> tuple[Any, int]:
        """Returns a frame with the axes of a stack, and the axis along which it is stacked."""
        axis = channel_axis(space) if self.stack_axis == "channels" else None
        lacks_it = frame.ndim == (axis or 0)
        return frame[..., None] if lacks_it else frame, -1 if axis is None else axis
