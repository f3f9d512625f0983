"""Catch (Mnih et al., 2014), as an image. Its model grades a network that sees only pixels."""

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from jaxrl.core import Box, Discrete, Score, field
from jaxrl.envs.finite.base import FiniteEnv, Outcomes


class Catch(FiniteEnv):
    """Move a paddle left (0), not at all (1) or right (2), to be under a falling ball.

    The observation is a uint8 image, `[rows, columns, 1]`, with ball and paddle at 255. The ball
    starts in any column of the top row. In the bottom row it pays 1 if caught and -1 if not.
    """

    time_limit: int = 32
    rows: int = field(10, ge=2, le=32, help="Height of the image.")
    columns: int = field(5, ge=1, le=32, help="Width of the image.")

    action_space = Discrete(3)
    step_noise = ()
    solved_at = 0.9  # 95% of balls caught

    @property
    def observation_space(self) -> Box:
        return Box(0, 255, (self.rows, self.columns, 1), np.uint8)

    @property
    def state_count(self) -> int:
        return self.rows * self.columns**2

    @property
    def state_names(self) -> list[str]:
        return [f"ball {y},{x} paddle {paddle}" for y, x, paddle in np.ndindex(self._shape)]

    @property
    def action_names(self) -> list[str]:
        return ["left", "stay", "right"]

    @property
    def default_score(self) -> Score:
        return "return"

    @property
    def start_chances(self) -> NDArray[np.float64]:
        chances = np.zeros(self._shape)
        chances[0, :, self.columns // 2] = 1 / self.columns
        return chances.ravel()

    def outcomes(self, state: Array, action: Array) -> Outcomes:
        row, column, paddle = jnp.unravel_index(state, self._shape)
        paddle = jnp.clip(paddle + action - 1, 0, self.columns - 1)
        following = jnp.ravel_multi_index((row + 1, column, paddle), self._shape, mode="clip")
        reward = jnp.where(row == self.rows - 2, jnp.where(paddle == column, 1.0, -1.0), 0.0)
        return Outcomes(following, 1.0, reward, terminal=row >= self.rows - 2)

    def observe(self, state: Array) -> Array:
        row, column, paddle = jnp.unravel_index(state, self._shape)
        y, x, _ = jnp.indices(self.observation_space.shape)
        lit = ((y == row) & (x == column)) | ((y == self.rows - 1) & (x == paddle))
        return jnp.where(lit, jnp.uint8(255), jnp.uint8(0))

    @property
    def _shape(self) -> tuple[int, int, int]:
        """A state numbers the ball's row and column, and the paddle's column."""
        return self.rows, self.columns, self.columns
