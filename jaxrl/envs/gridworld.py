"""An open grid with a start and a goal in opposite corners."""

import jax.numpy as jnp
from jax import Array

from jaxrl.core import Discrete, Env, Outcome, Score, field
from jaxrl.core.noise import Uniform


class GridWorld(Env):
    """Walk from the top left cell to the bottom right: left (0), down (1), right (2) or up (3).

    The observation is the cell, numbered row by row. A move off the grid goes nowhere.
    """

    time_limit: int = 100
    size: int = field(4, ge=2, le=1000, help="Number of rows and of columns.")
    slip: float = field(0.0, ge=0, le=1, help="Total chance of moving to either side instead.")
    goal_reward: float = field(1.0, help="Paid on reaching the goal, on top of step_reward.")
    step_reward: float = field(0.0, help="Paid for every step.")

    action_space = Discrete(4)
    reset_noise = ()
    step_noise = Uniform()

    @property
    def observation_space(self) -> Discrete:
        return Discrete(self.size**2)

    @property
    def default_score(self) -> Score:
        return "discounted_return"

    def reset(self, noise: tuple[()]) -> Array:
        return jnp.int32(0)

    def step(self, state: Array, action: Array, noise: Array) -> tuple[Array, Outcome]:
        turn = jnp.where(noise < self.slip, jnp.where(noise < self.slip / 2, -1, 1), 0)
        direction = (action + turn) % 4
        row, column = jnp.divmod(state, self.size)
        row = jnp.clip(row + (direction == 1) - (direction == 3), 0, self.size - 1)
        column = jnp.clip(column + (direction == 2) - (direction == 0), 0, self.size - 1)
        state = row * self.size + column
        arrived = state == self.size**2 - 1
        return state, Outcome(self.step_reward + arrived * self.goal_reward, terminated=arrived)

    def observe(self, state: Array) -> Array:
        return state
