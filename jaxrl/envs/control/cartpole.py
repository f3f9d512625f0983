"""Cart-pole (Barto, Sutton and Anderson, 1983), with the equations of Gymnasium's CartPole-v1."""

import math
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl.backend.trigonometry import small_sin_cos
from jaxrl.core import Box, Discrete, Env, Outcome, Score, field
from jaxrl.core.noise import Uniform

POSITION_LIMIT = 2.4
ANGLE_LIMIT = math.radians(12)


class CartPoleState(NamedTuple):
    position: Array
    velocity: Array
    angle: Array
    angular_velocity: Array


class CartPole(Env):
    """Keep a pole upright by pushing its cart left (0) or right (1).

    The observation is position, velocity, angle and angular velocity. An episode fails once the
    cart is 2.4 m from the centre or the pole leans by 12 degrees.
    """

    time_limit: int = 500
    continuing: bool = field(False, help="Pay -1 on failure and 0 otherwise, not 1 for each step.")
    gravity: float = field(9.8, ge=0, help="Acceleration of free fall, in m/s^2.")
    cart_mass: float = field(1.0, gt=0, help="Mass of the cart, in kg.")
    pole_mass: float = field(0.1, gt=0, help="Mass of the pole, in kg.")
    pole_half_length: float = field(0.5, gt=0, help="Half the length of the pole, in m.")
    force: float = field(10.0, ge=0, help="Strength of a push, in N.")
    time_step: float = field(0.02, gt=0, help="Duration of a step, in s.")

    action_space = Discrete(2)
    reset_noise = Uniform((4,))
    step_noise = ()
    longer_is_better = True

    @property
    def observation_space(self) -> Box:
        # Twice the limits, so that the observation of a failure lies inside too.
        high = np.array([2 * POSITION_LIMIT, np.inf, 2 * ANGLE_LIMIT, np.inf])
        return Box(-high, high)

    @property
    def default_score(self) -> Score:
        return "discounted_return" if self.continuing else "return"

    @property
    def solved_at(self) -> float | None:
        return None if self.continuing else self.time_limit * 19 / 20

    def reset(self, noise: Array) -> CartPoleState:
        return CartPoleState(*(0.1 * draw - 0.05 for draw in noise))

    def step(
        self, state: CartPoleState, action: Array, noise: tuple[()]
    ) -> tuple[CartPoleState, Outcome]:
        position, velocity, angle, angular_velocity = state
        sin, cos = small_sin_cos(angle)
        total_mass = self.cart_mass + self.pole_mass
        pole_share = self.pole_mass / total_mass
        lever = pole_share * self.pole_half_length

        push = self.force / total_mass
        drive = jnp.where(action == 1, push, -push) + lever * angular_velocity**2 * sin
        angular_acceleration = (self.gravity * sin - cos * drive) / (
            self.pole_half_length * (4 / 3 - pole_share * cos**2)
        )
        acceleration = drive - lever * angular_acceleration * cos

        state = CartPoleState(
            position + self.time_step * velocity,
            velocity + self.time_step * acceleration,
            angle + self.time_step * angular_velocity,
            angular_velocity + self.time_step * angular_acceleration,
        )
        failed = (jnp.abs(state.position) > POSITION_LIMIT) | (jnp.abs(state.angle) > ANGLE_LIMIT)
        reward = jnp.where(failed, -1.0, 0.0) if self.continuing else 1.0
        return state, Outcome(reward, terminated=failed)

    def observe(self, state: CartPoleState) -> Array:
        return jnp.stack(state)
