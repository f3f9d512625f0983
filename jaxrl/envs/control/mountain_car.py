"""Mountain car (Moore, 1990), with the equations of Gymnasium's MountainCar-v0."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxrl.backend.trigonometry import sin_cos
from jaxrl.core import Box, Discrete, Env, Outcome, field
from jaxrl.core.noise import Uniform

LEFT_END, GOAL, RIGHT_END = -1.2, 0.5, 0.6
SPEED_LIMIT = 0.07


class MountainCarState(NamedTuple):
    """The car's horizontal position and velocity."""

    position: Array
    velocity: Array


class MountainCar(Env):
    """Drive a weak car out of a valley by pushing left (0), not at all (1) or right (2).

    The observation is the position and the velocity. The reward is -1 for each step until the car
    reaches the flag.
    """

    time_limit: int = 200
    force: float = field(0.001, ge=0, help="Change in velocity from a push.")
    gravity: float = field(0.0025, ge=0, help="Change in velocity from the steepest slope.")

    observation_space = Box([LEFT_END, -SPEED_LIMIT], [RIGHT_END, SPEED_LIMIT])
    action_space = Discrete(3)
    reset_noise = Uniform()
    step_noise = ()
    solved_at = -110.0

    def reset(self, noise: Array) -> MountainCarState:
        """Places the car at rest, uniformly between -0.6 and -0.4."""
        return MountainCarState(0.2 * noise - 0.6, jnp.float32(0))

    def step(
        self, state: MountainCarState, action: Array, noise: tuple[()]
    ) -> tuple[MountainCarState, Outcome]:
        """Accelerates and moves the car, which stops dead at the left end."""
        _, slope = sin_cos(3 * state.position)
        acceleration = jnp.float32(action - 1) * self.force - slope * self.gravity
        velocity = jnp.clip(state.velocity + acceleration, -SPEED_LIMIT, SPEED_LIMIT)
        position = jnp.clip(state.position + velocity, LEFT_END, RIGHT_END)
        velocity = jnp.where(position == LEFT_END, jnp.maximum(velocity, 0), velocity)
        arrived = (position >= GOAL) & (velocity >= 0)
        return MountainCarState(position, velocity), Outcome(-1.0, terminated=arrived)

    def observe(self, state: MountainCarState) -> Array:
        """Returns the position and the velocity as a vector."""
        return jnp.stack(state)
