"""A wrapper that shows an agent its last few observations."""

from typing import Any, Literal, NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxrl.core import ArraySpace, Box, Dict, Discrete, FieldError, Outcome, Space, field
from jaxrl.core.fields import INT32_MAX
from jaxrl.core.images import channel_axis
from jaxrl.core.spaces import ImageLayout, leaves, map_leaves, map_spaces
from jaxrl.envs.wrappers.base import Wrapper

_LAYOUTS: dict[int | None, ImageLayout] = {0: "channels-first", 2: "channels-last", None: "none"}


class Stacked(NamedTuple):
    """The inner state and the current stack of observations."""

    inner: Any
    observation: Any


class FrameStack(Wrapper):
    """Stacks the most recent observations into one, oldest first.

    At the start of an episode, the first observation fills the whole stack. Images are concatenated
    along their channels, and other arrays along their last axis. Discrete observations become the
    digits of one number, so that tabular agents can use them. Each entry of a dictionary has a
    stack of its own, which for a discrete entry is a dictionary of its frames, from "00" up.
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
        return map_spaces(self._stacked, self.inner.observation_space)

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

    @property
    def _names(self) -> list[str]:
        """The names of a discrete entry's frames. A lone discrete observation has none."""
        nested = isinstance(self.inner.observation_space, Dict)
        return [f"{frame:02}" for frame in range(self.frames)] if nested else []

    def _stacked(self, space: ArraySpace) -> Space:
        if isinstance(space, Discrete):
            return (
                Dict(dict.fromkeys(self._names, space))
                if self._names
                else Discrete(space.n**self.frames)
            )
        low, high = (self._tiled(space, x) for x in (space.low, space.high))
        # The layout is declared, because the shape of a stack may suggest another.
        layout = _LAYOUTS[channel_axis(space)] if self.stack_axis == "channels" else "auto"
        return Box(low, high, dtype=space.dtype, layout=layout)

    def _filled(self, space: ArraySpace, frame: Any) -> Any:
        frame = jnp.asarray(frame)
        if isinstance(space, Box):
            return self._tiled(space, frame)
        if self._names:
            return dict.fromkeys(self._names, frame)
        return frame * sum(space.n**digit for digit in range(self.frames))

    def _pushed(self, space: ArraySpace, stack: Any, frame: Any) -> Any:
        frame = jnp.asarray(frame)
        if isinstance(space, Box):
            frame, axis = self._aligned(space, frame)
            return jnp.concatenate([jnp.split(stack, [frame.shape[axis]], axis)[1], frame], axis)
        if names := self._names:
            return dict(zip(names, [*(stack[x] for x in names[1:]), frame], strict=True))
        return stack % space.n ** (self.frames - 1) * space.n + frame

    def _tiled(self, space: Box, frame: Any) -> Any:
        frame, axis = self._aligned(space, frame)
        return frame.__array_namespace__().concat([frame] * self.frames, axis=axis)

    def _aligned(self, space: Box, frame: Any) -> tuple[Any, int]:
        """Returns a frame with the axes of a stack, and the axis along which it is stacked."""
        axis = channel_axis(space) if self.stack_axis == "channels" else None
        if axis is None:
            return frame.reshape(space.shape or 1), -1
        return frame[..., None] if frame.ndim == 2 else frame, axis
