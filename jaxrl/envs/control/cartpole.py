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
# The bounds are twice the limits, so that the final observation of an episode lies inside too.
_HIGH = np.array([2 * POSITION_LIMIT, np.inf, 2 * ANGLE_LIMIT, np.inf])


class CartPoleState(NamedTuple):
    """The cart's position and velocity, and the pole's angle from upright and its velocity."""

    position: Array
    velocity: Array
    angle: Array
    angular_velocity: Array


class CartPole(Env):
    """Keep a pole upright by pushing its cart left (0) or right (1).

    The observation is the position, velocity, angle and angular velocity. An episode terminates
    when the cart is more than 2.4 m from the center or the pole leans by more than 12 degrees.
    """

    time_limit: int = 500
    continuing: bool = field(False, help="Reward -1 on failure and 0 otherwise, not 1 per step.")
    gravity: float = field(9.8, ge=0, help="Gravitational acceleration, in m/s^2.")
    cart_mass: float = field(1.0, gt=0, help="Mass of the cart, in kg.")
    pole_mass: float = field(0.1, gt=0, help="Mass of the pole, in kg.")
    pole_half_length: float = field(0.5, gt=0, help="Half the length of the pole, in m.")
    force: float = field(10.0, ge=0, help="Force of a push, in N.")
    time_step: float = field(0.02, gt=0, help="Duration of a step, in s.")

    observation_space = Box(-_HIGH, _HIGH)
    action_space = Discrete(2)
    reset_noise = Uniform((4,))
    step_noise = ()
    longer_is_better = True

    @property
    def default_score(self) -> Score:
        """The return, or the discounted return in the continuing variant."""
        return "discounted_return" if self.continuing else "return"

    @property
    def solved_at(self) -> float | None:
        """A return of 95% of the time limit. The continuing variant has no threshold."""
        return None if self.continuing else self.time_limit * 19 / 20

    def reset(self, noise: Array) -> CartPoleState:
        """Samples each state variable uniformly between -0.05 and 0.05."""
        return CartPoleState(*(0.1 * draw - 0.05 for draw in noise))

    def step(
        self, state: CartPoleState, action: Array, noise: tuple[()]
    ) -> tuple[CartPoleState, Outcome]:
        """Integrates the dynamics by one step of Euler's method."""
        position, velocity, angle, angular_velocity = state
        sin, cos = small_sin_cos(angle)
        total_mass = self.cart_mass + self.pole_mass
        mass_ratio = self.pole_mass / total_mass
        lever = mass_ratio * self.pole_half_length

        push = self.force / total_mass
        drive = jnp.where(action == 1, push, -push) + lever * angular_velocity**2 * sin
        angular_acceleration = (self.gravity * sin - cos * drive) / (
            self.pole_half_length * (4 / 3 - mass_ratio * cos**2)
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
        """Returns the four state variables as a vector."""
        return jnp.stack(state)
