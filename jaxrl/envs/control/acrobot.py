"""The Acrobot (Sutton, 1996), with the equations of Gymnasium's Acrobot-v1."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl.backend.trigonometry import sin_cos, wrapped
from jaxrl.core import Box, Discrete, Env, Outcome, field
from jaxrl.core.noise import Uniform

UPPER_SPEED_LIMIT, LOWER_SPEED_LIMIT = 4 * math.pi, 9 * math.pi
_HIGH = np.array([1, 1, 1, 1, UPPER_SPEED_LIMIT, LOWER_SPEED_LIMIT])


class AcrobotState(NamedTuple):
    """The angles of the two links, in radians, and their angular velocities."""

    upper_angle: Array  # from hanging straight down
    lower_angle: Array  # from being in line with the upper link
    upper_velocity: Array
    lower_velocity: Array


class Acrobot(Env):
    """Swing up the tip of two hanging links by applying a torque at the joint between them.

    Actions 0, 1 and 2 apply a torque of -1, 0 and 1. The observation is the cosine and sine of each
    angle, followed by the two angular velocities. The reward is -1 for each step, except for the
    step that lifts the tip one link's length above the pivot and ends the episode. Each link is 1 m
    long, with its mass in the middle and a moment of inertia of 1.
    """

    time_limit: int = 500
    gravity: float = field(9.8, ge=0, help="Gravitational acceleration, in m/s^2.")
    upper_mass: float = field(1.0, gt=0, help="Mass of the link at the pivot, in kg.")
    lower_mass: float = field(1.0, gt=0, help="Mass of the link with the tip, in kg.")
    torque: float = field(1.0, ge=0, help="Torque of an action, in N m.")
    time_step: float = field(0.2, gt=0, help="Duration of a step, in s.")

    observation_space = Box(-_HIGH, _HIGH)
    action_space = Discrete(3)
    reset_noise = Uniform((4,))
    step_noise = ()
    solved_at = -100.0

    def reset(self, noise: Array) -> AcrobotState:
        """Samples each angle and velocity uniformly between -0.1 and 0.1."""
        return AcrobotState(*(0.2 * draw - 0.1 for draw in noise))

    def step(
        self, state: AcrobotState, action: Array, noise: tuple[()]
    ) -> tuple[AcrobotState, Outcome]:
        """Integrates the dynamics, then wraps the angles and clips the velocities."""
        moved = self._runge_kutta(state, jnp.float32(action - 1) * self.torque)
        state = AcrobotState(
            wrapped(moved.upper_angle),
            wrapped(moved.lower_angle),
            jnp.clip(moved.upper_velocity, -UPPER_SPEED_LIMIT, UPPER_SPEED_LIMIT),
            jnp.clip(moved.lower_velocity, -LOWER_SPEED_LIMIT, LOWER_SPEED_LIMIT),
        )
        depth = sin_cos(state.upper_angle)[1] + sin_cos(state.upper_angle + state.lower_angle)[1]
        return state, Outcome(jnp.where(depth < -1, 0.0, -1.0), terminated=depth < -1)

    def observe(self, state: AcrobotState) -> Array:
        """Returns the cosine and sine of each angle, followed by the velocities."""
        upper_sin, upper_cos = sin_cos(state.upper_angle)
        lower_sin, lower_cos = sin_cos(state.lower_angle)
        return jnp.stack([upper_cos, upper_sin, lower_cos, lower_sin, *state[2:]])

    def _runge_kutta(self, state: AcrobotState, torque: Array) -> AcrobotState:
        """Takes one step of the classic fourth-order Runge-Kutta method.

        The stages are a loop because, if they are unrolled, XLA recomputes each one within the
        next.
        """

        def moved(start: AcrobotState, rates: AcrobotState, weight: Array) -> AcrobotState:
            return jax.tree.map(lambda x, rate: x + weight * self.time_step * rate, start, rates)

        def stage(carry: tuple[AcrobotState, AcrobotState], weights: Array) -> tuple[tuple, None]:
            probe, total = carry
            rates = self._derivatives(probe, torque)
            return (moved(state, rates, weights[0]), moved(total, rates, weights[1])), None

        weights = jnp.float32([[1 / 2, 1 / 6], [1 / 2, 1 / 3], [1, 1 / 3], [0, 1 / 6]])
        return jax.lax.scan(stage, (state, state), weights)[0][1]

    def _derivatives(self, state: AcrobotState, torque: Array) -> AcrobotState:
        upper_angle, lower_angle, upper_velocity, lower_velocity = state
        sin, cos = sin_cos(lower_angle)
        upper, lower = self.upper_mass, self.lower_mass

        upper_inertia = upper / 4 + lower * (1.25 + cos) + 2
        lower_inertia = lower / 4 + 1
        coupling = lower_inertia + lower / 2 * cos

        lower_load = lower / 2 * self.gravity * sin_cos(upper_angle + lower_angle)[0]
        upper_load = (
            lower_load
            + (upper / 2 + lower) * self.gravity * sin_cos(upper_angle)[0]
            - lower * sin * lower_velocity * (lower_velocity / 2 + upper_velocity)
        )
        lower_load += lower / 2 * sin * upper_velocity**2

        ratio = coupling / upper_inertia
        lower_rate = (torque + ratio * upper_load - lower_load) / (lower_inertia - ratio * coupling)
        upper_rate = -(coupling * lower_rate + upper_load) / upper_inertia
        return AcrobotState(upper_velocity, lower_velocity, upper_rate, lower_rate)
