"""A user's environments, which a stored run names. Its digest covers them, so leave them."""

import jax.numpy as jnp
import numpy as np

import jaxrl


class Plane(jaxrl.envs.Catch):
    observation_space = jaxrl.Box(0, 1, (10, 5), np.uint8)

    def observe(self, state):
        return jaxrl.envs.Catch().observe(state)[..., 0]

    def model(self):
        return None


class ChannelsFirst(Plane):
    observation_space = jaxrl.Box(0, 1, (3, 10, 5), np.uint8)

    def observe(self, state):
        return jnp.stack([super().observe(state)] * 3)
