"""Any environment in other units, to check that an agent does not depend on them."""

import jax.numpy as jnp
import numpy as np

import jaxrl


class Units(jaxrl.envs.Wrapper):
    """Multiplies the rewards, and multiplies and shifts each element of a box's observations."""

    reward_factor: float = jaxrl.field(1.0, gt=0, help="Factor on the rewards.")
    factors: tuple[float, ...] = jaxrl.field((1.0,), help="Factor on each element, or on all.")
    shifts: tuple[float, ...] = jaxrl.field((0.0,), help="Added to each element, or to all.")

    solved_at = None

    @property
    def observation_space(self):
        return jaxrl.Box(-np.inf, np.inf, self.inner.observation_space.shape)

    def observe(self, state):
        return self.inner.observe(state) * jnp.array(self.factors) + jnp.array(self.shifts)

    def step(self, state, action, noise):
        state, outcome = self.inner.step(state, action, noise)
        return state, outcome._replace(reward=self.reward_factor * outcome.reward)
