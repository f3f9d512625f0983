"""Flax modules, written for one observation. Callers add `vmap` for a batch."""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
from flax import linen as nn
from jax import Array

from jaxrl.backend import materialize
from jaxrl.backend.layers import convolve, layer_norm, vecmat
from jaxrl.core import Discrete, Space

Convolutions = tuple[tuple[int, int, int], ...]  # the channels, kernel size and stride of each


def encode(space: Space, observation: Array) -> Array:
    """Converts an observation to floats of about unit size.

    A discrete observation becomes one-hot. Each bounded element of a box is scaled to [-1, 1], or
    for an image to [0, 1], so that its background is 0.

    Args:
        space: The observation space.
        observation: One observation.

    Returns:
        `[space.n]` for a discrete space, and otherwise the observation's shape, at least 1-D.
    """
    if isinstance(space, Discrete):
        return jax.nn.one_hot(observation, space.n, dtype=jnp.float32)
    start = 0.0 if is_image(space) else -1.0
    low, high = space.ends(otherwise=start)
    zero, scale = (low if is_image(space) else (high + low) / 2), (1 - start) / (high - low)
    return jnp.atleast_1d((jnp.float32(observation) - zero) * scale)


def is_image(space: Space) -> bool:
    """Returns whether observations have the three axes `[height, width, channels]`."""
    return len(space.shape) == 3


def dense(features: Array, outputs: int) -> Array:
    """Adds a dense layer to the calling module, and maps `[inputs]` features to `[outputs]`."""
    return nn.Dense(outputs, dot_general=lambda x, kernel, *_, **__: vecmat(x, kernel))(features)


class LayerNorm(nn.Module):
    """Layer normalization with a learned scale and bias."""

    @nn.compact
    def __call__(self, features: Array) -> Array:
        """Normalizes the last axis of `[..., features]`."""
        scale = self.param("scale", nn.initializers.ones, features.shape[-1:], jnp.float32)
        bias = self.param("bias", nn.initializers.zeros, features.shape[-1:], jnp.float32)
        normalize = functools.partial(layer_norm, scale, bias)
        return jnp.vectorize(normalize, signature="(n)->(n)")(materialize(features))


@dataclasses.dataclass(frozen=True)
class Torso:
    """The hidden layers of a network: convolutions, then dense layers, each with a ReLU.

    Each call adds a new set of layers to the Flax module that makes it.
    """

    space: Space
    convolutions: Convolutions
    hidden_sizes: tuple[int, ...]
    layer_norm: bool

    def __call__(self, observation: Array, action: Array | None = None) -> Array:
        """Returns `[hidden_sizes[-1]]` features. A flat action joins after the convolutions."""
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


class FeedForward(nn.Module):
    """A torso followed by a linear layer.

    Attributes:
        torso: The hidden layers.
        outputs: The number of outputs.
        dueling: Whether each output is a shared state value plus a centered advantage.
    """

    torso: Torso
    outputs: int
    dueling: bool = False

    @nn.compact
    def __call__(self, observation: Array, action: Array | None = None) -> Array:
        """Returns `[outputs]` for one observation, and for a critic one flat action."""
        outputs = dense(self.torso(observation, action), self.outputs + self.dueling)
        if not self.dueling:
            return outputs
        value, advantages = outputs[0], outputs[1:]
        return value + advantages - jnp.mean(advantages)


class Encoded(nn.Module):
    """A user's module, which is given the encoded observation.

    Attributes:
        space: The observation space.
        make_module: Returns the module when it is called without arguments.
    """

    space: Space
    make_module: Any

    @nn.compact
    def __call__(self, observation: Array) -> Array:
        """Returns the module's output for one observation, in float32."""
        return jnp.float32(self.make_module()(encode(self.space, observation)))
