"""Catch (Mnih et al., 2014), whose model can evaluate a network that sees only pixels exactly."""

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from jaxrl.core import Box, Discrete, field
from jaxrl.envs.finite.base import FiniteEnv, Outcomes


class Catch(FiniteEnv):
    """Move a paddle left (0), not at all (1) or right (2) to catch a falling ball.

    The observation is a uint8 image, `[rows, columns, 1]`, in which the ball and the paddle are
    255. The ball starts in a random column of the top row. When it reaches the bottom row, the
    reward is 1 if it is caught and -1 if not.
    """

    time_limit: int = 32
    rows: int = field(10, ge=2, le=32, help="Height of the image.")
    columns: int = field(5, ge=1, le=32, help="Width of the image.")

    action_space = Discrete(3)
    action_names = ("left", "stay", "right")
    step_noise = ()
    default_score = "return"
    solved_at = 0.9  # 95% of balls caught

    @property
    def observation_space(self) -> Box:
        """A uint8 image with one channel."""
        return Box(0, 255, (self.rows, self.columns, 1), np.uint8)

    @property
    def state_count(self) -> int:
        """One state for each position of the ball and of the paddle."""
        return self.rows * self.columns**2

    @property
    def state_names(self) -> list[str]:
        """The ball's row and column, and the paddle's column."""
        return [f"ball {y},{x} paddle {paddle}" for y, x, paddle in np.ndindex(self._shape)]

    @property
    def start_chances(self) -> NDArray[np.float64]:
        """The ball starts in any column of the top row, and the paddle in the middle."""
        probabilities = np.zeros(self._shape)
        probabilities[0, :, self.columns // 2] = 1 / self.columns
        return probabilities.ravel()

    def outcomes(self, state: Array, action: Array) -> Outcomes:
        """Moves the paddle and drops the ball by one row, deterministically."""
        row, column, paddle = jnp.unravel_index(state, self._shape)
        paddle = jnp.clip(paddle + action - 1, 0, self.columns - 1)
        next_state = jnp.ravel_multi_index((row + 1, column, paddle), self._shape, mode="clip")
        reward = jnp.where(row == self.rows - 2, jnp.where(paddle == column, 1.0, -1.0), 0.0)
        return Outcomes(next_state, 1.0, reward, terminal=row >= self.rows - 2)

    def observe(self, state: Array) -> Array:
        """Draws the ball and the paddle."""
        row, column, paddle = jnp.unravel_index(state, self._shape)
        y, x, _ = jnp.indices(self.observation_space.shape)
        lit = ((y == row) & (x == column)) | ((y == self.rows - 1) & (x == paddle))
        return jnp.where(lit, jnp.uint8(255), jnp.uint8(0))

    @property
    def _shape(self) -> tuple[int, int, int]:
        """The axes that a state indexes: the ball's row and column, and the paddle's column."""
        return self.rows, self.columns, self.columns
