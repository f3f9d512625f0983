"""Flax networks, written for one observation. Callers add `vmap`."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import linen as nn
from jax import Array

from jaxrl.agents.layers import LayerNorm, dense
from jaxrl.core import Discrete, Space

Convolutions = tuple[tuple[int, int, int], ...]  # the channels, kernel size and stride of each

SMALL_IMAGE: Convolutions = ((16, 3, 1),)  # as for MinAtar (Young and Tian, 2019)
LARGE_IMAGE: Convolutions = ((32, 8, 4), (64, 4, 2), (64, 3, 1))  # as for Atari; needs 36 x 36


def encode(space: Space, observation: Array) -> Array:
    """Floats of about unit size.

    A number becomes one-hot. Each bounded element of a box goes to [-1, 1], or of an image to
    [0, 1], so that its background is 0.
    """
    if isinstance(space, Discrete):
        return jax.nn.one_hot(observation, space.n, dtype=jnp.float32)
    start = 0.0 if is_image(space) else -1.0
    low, high = space.ends(otherwise=start)
    zero, scale = (low if is_image(space) else (high + low) / 2), (1 - start) / (high - low)
    return jnp.atleast_1d((jnp.float32(observation) - zero) * scale)


def is_image(space: Space) -> bool:
    """An image is `[height, width, channels]`."""
    return len(space.shape) == 3


def default_convolutions(space: Space) -> Convolutions:
    side = min(space.shape[:2]) if is_image(space) else 0
    return LARGE_IMAGE if side >= 36 else SMALL_IMAGE if side >= 3 else ()


def convolve(images: Array, kernel: Array, strides: Any, *_: Any, **__: Any) -> Array:
    """A convolution without padding, as one product with the image's patches.

    Its gradient is several times as fast as that of XLA's own on a CPU, and of a cohort's on a GPU.
    """
    (height, width), (down, across) = kernel.shape[:2], strides
    rows, columns = images.shape[1] - height + 1, images.shape[2] - width + 1
    patches = [
        images[:, y : y + rows : down, x : x + columns : across]
        for y, x in np.ndindex(height, width)
    ]
    return jnp.dot(jnp.concatenate(patches, axis=-1), kernel.reshape(-1, kernel.shape[-1]))


@dataclasses.dataclass(frozen=True)
class Torso:
    """The hidden layers. Each call adds a set of them to the module that makes it."""

    space: Space
    convolutions: Convolutions
    hidden_sizes: tuple[int, ...]
    layer_norm: bool

    def __call__(self, observation: Array, action: Array | None = None) -> Array:
        features = encode(self.space, observation)
        for channels, size, stride in self.convolutions:
            convolution = nn.Conv(
                channels, (size, size), stride, padding="VALID", conv_general_dilated=convolve
            )
            features = self._activate(convolution(features))
        features = features.ravel() if action is None else jnp.append(features, action)
        for size in self.hidden_sizes:
            features = self._activate(dense(features, size))
        return features

    def _activate(self, features: Array) -> Array:
        return nn.relu(LayerNorm()(features) if self.layer_norm else features)


class Head(nn.Module):
    """A torso of its own, and a linear layer on it."""

    torso: Torso
    outputs: int

    @nn.compact
    def __call__(self, observation: Array, action: Array | None = None) -> Array:
        return dense(self.torso(observation, action), self.outputs)


class QNetwork(nn.Module):
    """From an observation to the value of each action."""

    torso: Torso
    actions: int
    dueling: bool

    @property
    def space(self) -> Space:
        return self.torso.space

    @nn.compact
    def __call__(self, observation: Array) -> Array:
        outputs = dense(self.torso(observation), self.actions + self.dueling)
        if not self.dueling:
            return outputs
        value, advantages = outputs[0], outputs[1:]
        return value + advantages - jnp.mean(advantages)


class OwnNetwork(nn.Module):
    """A user's module, which is given the encoded observation."""

    space: Space
    recipe: Any

    @nn.compact
    def __call__(self, observation: Array) -> Array:
        return jnp.float32(self.recipe()(encode(self.space, observation)))
