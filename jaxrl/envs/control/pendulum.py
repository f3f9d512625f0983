"""The pendulum swing-up, with the equations of Gymnasium's Pendulum-v1."""

import math
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxrl.backend.trigonometry import sin_cos, wrapped
from jaxrl.core import Box, Env, Outcome, field
from jaxrl.core.noise import Uniform

SPEED_LIMIT = 8.0
TORQUE_LIMIT = 2.0


class PendulumState(NamedTuple):
    """The pendulum's angle and angular velocity."""

    angle: Array  # from upright, between -pi and pi
    velocity: Array


class Pendulum(Env):
    """Swing a pendulum up and hold it there, with a torque between -2 and 2.

    The observation is the cosine and sine of the angle from upright, and the angular velocity. A
    step costs angle^2 + 0.1 velocity^2 + 0.001 torque^2. Only the time limit ends an episode.
    """

    time_limit: int = 200
    gravity: float = field(10.0, ge=0, help="Gravitational acceleration, in m/s^2.")
    mass: float = field(1.0, gt=0, help="Mass of the rod, in kg.")
    length: float = field(1.0, gt=0, help="Length of the rod, in m.")
    time_step: float = field(0.05, gt=0, help="Duration of a step, in s.")

    observation_space = Box([-1, -1, -SPEED_LIMIT], [1, 1, SPEED_LIMIT])
    action_space = Box(-TORQUE_LIMIT, TORQUE_LIMIT, (1,))
    reset_noise = Uniform((2,))
    step_noise = ()

    def reset(self, noise: Array) -> PendulumState:
        """Samples any angle, and a velocity between -1 and 1, uniformly."""
        return PendulumState(math.pi * (2 * noise[0] - 1), 2 * noise[1] - 1)

    def step(
        self, state: PendulumState, action: Array, noise: tuple[()]
    ) -> tuple[PendulumState, Outcome]:
        """Clips the torque and integrates the dynamics by the semi-implicit Euler method."""
        angle, velocity = state
        torque = jnp.clip(action[0], -TORQUE_LIMIT, TORQUE_LIMIT)
        cost = angle**2 + 0.1 * velocity**2 + 0.001 * torque**2
        fall = 1.5 * self.gravity / self.length * sin_cos(angle)[0]
        acceleration = fall + 3 * torque / (self.mass * self.length**2)
        velocity = jnp.clip(velocity + self.time_step * acceleration, -SPEED_LIMIT, SPEED_LIMIT)
        state = PendulumState(wrapped(angle + self.time_step * velocity), velocity)
        return state, Outcome(-cost, terminated=False)

    def observe(self, state: PendulumState) -> Array:
        """Returns the cosine and sine of the angle, and the velocity."""
        sin, cos = sin_cos(state.angle)
        return jnp.stack([cos, sin, state.velocity])
