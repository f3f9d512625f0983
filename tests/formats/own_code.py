"""A user's module, which the stored runs name. Their digests cover it, so leave it as it is."""

import jax.numpy as jnp
from flax import linen as nn

SCALES = (1.0, 14.0)
WIDTHS = [6]


def scaled(observation):
    return jnp.append(observation * jnp.array(SCALES), 1.0)


class Smooth(nn.Module):
    @nn.compact
    def __call__(self, observation):
        return nn.Dense(3)(nn.tanh(nn.Dense(WIDTHS[0])(observation)))
