"""A gridworld on any map."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from jaxrl.backend.indexing import gather
from jaxrl.core import Discrete, Outcome, field
from jaxrl.core.noise import Uniform
from jaxrl.envs.finite.base import FiniteEnv, Outcomes
from jaxrl.envs.finite.maps import CLIFF, GOAL, HOLE, LEGEND, WALL, Map

STEPS_FOR_EACH_CELL = 10


class GridWorld(FiniteEnv):
    """Walk on a map: left (0), down (1), right (2) or up (3).

    The observation is the cell, numbered row by row, walls included. A move into a wall or off the
    map goes nowhere. Goals and holes end the episode, and a cliff leads back to a start.
    """

    time_limit: int | None = field(
        None, help="Steps in an episode. By default 10 for each open cell, and at least 100."
    )
    map: Map = field("S.../..../..../...G", read=Map.read, help=f"Text or a file: {LEGEND}.")
    slip: float = field(0.0, ge=0, le=1, help="Total chance of moving to either side instead.")
    step_reward: float = field(0.0, help="Paid for every step but one onto a cliff.")
    goal_reward: float = field(1.0, help="Paid on entering a goal, on top of step_reward.")
    hole_reward: float = field(0.0, help="Paid on entering a hole, on top of step_reward.")
    cliff_reward: float = field(-100.0, help="Paid for a step onto a cliff.")

    action_space = Discrete(4)

    @property
    def observation_space(self) -> Discrete:
        return Discrete(self.map.cells.size)

    @property
    def action_names(self) -> list[str]:
        return ["left", "down", "right", "up"]

    @property
    def step_limit(self) -> int:
        if self.time_limit is not None:
            return self.time_limit
        return max(100, STEPS_FOR_EACH_CELL * int(np.sum(self.map.cells != WALL)))

    @property
    def start_chances(self) -> NDArray[np.float64]:
        return np.bincount(self.map.starts, minlength=self.map.cells.size) / len(self.map.starts)

    @property
    def step_noise(self) -> Any:
        return Uniform(), self.reset_noise if CLIFF in self.map.cells else None

    def step(self, state: Array, action: Array, noise: Any) -> tuple[Array, Outcome]:
        # Drawing the direction first saves working out the moves that do not happen.
        chance, start_noise = noise
        turn = jnp.where(chance < self.slip, jnp.where(chance < self.slip / 2, -1, 1), 0)
        start = state if start_noise is None else self.reset(start_noise)
        next_state, reward, terminal = self._move(state, action + turn, start)
        return jnp.int32(next_state), Outcome(reward, terminal)

    def outcomes(self, state: Array, action: Array) -> Outcomes:
        starts = self.map.returns
        turns, returns = np.repeat([0, -1, 1], len(starts)), jnp.tile(starts, 3)
        chances = jnp.where(turns == 0, 1 - self.slip, self.slip / 2) / len(starts)
        moves = jax.vmap(self._move, (None, 0, 0))(state, action + turns, returns)
        next_state, reward, terminal = moves
        # No episode is ever in a goal, a hole or a wall. They are worth nothing.
        here = self._cell(state)
        over = (here == GOAL) | (here == HOLE) | (here == WALL)
        next_state, reward = jnp.where(over, state, next_state), jnp.where(over, 0.0, reward)
        return Outcomes(next_state, chances, reward, terminal | over)

    def _move(self, state: Array, direction: Array, start: Array) -> tuple[Array, Array, Array]:
        """The next state, the reward and whether the episode ends."""
        states, width = self.map.cells.size, self.map.cells.shape[1]
        direction, column = direction & 3, jax.lax.rem(state, jnp.int32(width))
        offset = jax.lax.select_n(
            direction,
            jnp.where(column > 0, -1, 0),  # left
            jnp.where(state < states - width, width, 0),  # down
            jnp.where(column < width - 1, 1, 0),  # right
            jnp.where(state >= width, -width, 0),  # up
        )
        cell = self._cell(state + offset)
        bonus = jnp.where(
            cell == GOAL, self.goal_reward, jnp.where(cell == HOLE, self.hole_reward, 0)
        )
        return (
            jnp.where(cell == CLIFF, start, jnp.where(cell == WALL, state, state + offset)),
            jnp.where(cell == CLIFF, self.cliff_reward, self.step_reward + bonus),
            (cell == GOAL) | (cell == HOLE),
        )

    def _cell(self, state: Array) -> Array:
        cells = jnp.asarray(self.map.cells.ravel(), jnp.int32)
        return gather(cells, state)
