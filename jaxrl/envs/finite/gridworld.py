"""A gridworld on any map."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from jaxrl.backend.indexing import flag_at
from jaxrl.core import Discrete, Outcome, field
from jaxrl.core.noise import Uniform
from jaxrl.envs.finite.base import FiniteEnv, Outcomes
from jaxrl.envs.finite.maps import CLIFF, GOAL, HOLE, LEGEND, WALL, Map

STEPS_PER_CELL = 10


class GridWorld(FiniteEnv):
    """Walk on a map by moving left (0), down (1), right (2) or up (3).

    The observation is the number of the cell, counted row by row, including walls. A move into a
    wall or off the map leaves the agent in place. Goals and holes end the episode, and a cliff
    sends the agent back to a start.
    """

    time_limit: int | None = field(
        None, help="Steps in an episode. By default 10 for each open cell, and at least 100."
    )
    map: Map = field("S.../..../..../...G", read=Map.read, help=f"Text or a file: {LEGEND}.")
    slip: float = field(0.0, ge=0, le=1, help="Total probability of slipping to either side.")
    step_reward: float = field(0.0, help="Reward for every step, except one onto a cliff.")
    goal_reward: float = field(1.0, help="Reward for entering a goal, added to step_reward.")
    hole_reward: float = field(0.0, help="Reward for entering a hole, added to step_reward.")
    cliff_reward: float = field(-100.0, help="Reward for a step onto a cliff.")

    action_space = Discrete(4)
    action_names = ("left", "down", "right", "up")

    @property
    def observation_space(self) -> Discrete:
        """One observation for each cell, including walls."""
        return Discrete(self.map.cells.size)

    @property
    def step_limit(self) -> int:
        """The time limit, which by default grows with the number of open cells."""
        if self.time_limit is not None:
            return self.time_limit
        return max(100, STEPS_PER_CELL * int(np.sum(self.map.cells != WALL)))

    @property
    def start_chances(self) -> NDArray[np.float64]:
        """Every start cell is equally likely."""
        return np.bincount(self.map.starts, minlength=self.map.cells.size) / len(self.map.starts)

    @property
    def step_noise(self) -> Any:
        """One uniform value for slipping and, if there is a cliff, the noise of a reset."""
        return Uniform(), self.reset_noise if CLIFF in self.map.cells else None

    def step(self, state: Array, action: Array, noise: Any) -> tuple[Array, Outcome]:
        """Samples the direction and makes the move."""
        # Sampling the direction first avoids computing the moves that do not happen.
        uniform, start_noise = noise
        turn = jnp.where(uniform < self.slip, jnp.where(uniform < self.slip / 2, -1, 1), 0)
        start = state if start_noise is None else self.reset(start_noise)
        next_state, reward, terminal = self._move(state, action + turn, start)
        return jnp.int32(next_state), Outcome(reward, terminal)

    def outcomes(self, state: Array, action: Array) -> Outcomes:
        """Lists the intended move and both slips, once for each start that a cliff leads to."""
        starts = self.map.returns
        turns, returns = np.repeat([0, -1, 1], len(starts)), jnp.tile(starts, 3)
        probabilities = jnp.where(turns == 0, 1 - self.slip, self.slip / 2) / len(starts)
        moves = jax.vmap(self._move, (None, 0, 0))(state, action + turns, returns)
        next_state, reward, terminal = moves
        # No episode continues from a goal, a hole or a wall, so these cells are worth 0.
        final = self._is(state, GOAL, HOLE, WALL)
        next_state, reward = jnp.where(final, state, next_state), jnp.where(final, 0.0, reward)
        return Outcomes(next_state, probabilities, reward, terminal | final)

    def _move(self, state: Array, direction: Array, start: Array) -> tuple[Array, Array, Array]:
        """Returns the next state, the reward and whether the episode ends."""
        states, width = self.map.cells.size, self.map.cells.shape[1]
        direction, column = direction & 3, jax.lax.rem(state, jnp.int32(width))
        offset = jax.lax.select_n(
            direction,
            jnp.where(column > 0, -1, 0),  # left
            jnp.where(state < states - width, width, 0),  # down
            jnp.where(column < width - 1, 1, 0),  # right
            jnp.where(state >= width, -width, 0),  # up
        )
        goal, hole, cliff, wall = (self._is(state + offset, x) for x in (GOAL, HOLE, CLIFF, WALL))
        bonus = jnp.where(goal, self.goal_reward, jnp.where(hole, self.hole_reward, 0))
        return (
            jnp.where(cliff, start, jnp.where(wall, state, state + offset)),
            jnp.where(cliff, self.cliff_reward, self.step_reward + bonus),
            goal | hole,
        )

    def _is(self, state: Array, *kinds: int) -> Array:
        return flag_at(np.isin(self.map.cells.ravel(), kinds), state)
