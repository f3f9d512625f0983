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
from jaxrl.core import ArraySpace, Discrete, Space
from jaxrl.core.images import channel_axis
from jaxrl.core.spaces import ImageLayout, leaves, map_leaves

Convolutions = tuple[tuple[int, int, int], ...]  # the channels, kernel size and stride of each

SMALL_IMAGE: Convolutions = ((16, 3, 1),)  # as for MinAtar (Young and Tian, 2019)
LARGE_IMAGE: Convolutions = ((32, 8, 4), (64, 4, 2), (64, 3, 1))  # as for Atari; needs 36 x 36


def encode(space: Space, observation: Any, images: ImageLayout = "auto") -> Any:
    """Converts an observation to floats of about unit size, leaf by leaf.

    A discrete value becomes one-hot. Each bounded element of a box is scaled to [-1, 1], or for an
    image to [0, 1], so that its background is 0. A standardized box has no bounds, and stays as is.

    Args:
        space: The observation space.
        observation: One observation.
        images: Which leaves are images.

    Returns:
        `[n]` for a discrete value, and otherwise the leaf's shape, at least 1-D. A dictionary stays
            a dictionary.
    """

    def encode_leaf(leaf: ArraySpace, value: Array) -> Array:
        if isinstance(leaf, Discrete):
            return jax.nn.one_hot(value, leaf.n, dtype=jnp.float32)
        is_image = channel_axis(leaf, images) is not None
        start = 0.0 if is_image else -1.0
        low, high = leaf.ends(otherwise=start)
        zero, scale = (low if is_image else (high + low) / 2), (1 - start) / (high - low)
        return jnp.atleast_1d((jnp.float32(value) - zero) * scale)

    return map_leaves(encode_leaf, space, observation)


def dense(features: Array, outputs: int, zero: bool = False) -> Array:
    """Adds a dense layer to the calling module, and maps `[inputs]` features to `[outputs]`.

    Its weights start at random, or if `zero` at 0.
    """
    layer = nn.Dense(
        outputs,
        kernel_init=nn.initializers.zeros if zero else nn.linear.default_kernel_init,
        dot_general=lambda x, kernel, *_, **__: vecmat(x, kernel),
    )
    return layer(features)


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

    Each call adds a new set of layers to the Flax module that makes it. Each image in a dictionary
    has convolutions of its own, after which all leaves are concatenated.

    Attributes:
        space: The space of the inputs.
        images: Which leaves are images.
        convolutions: Those of each image, or None for ones that suit its size.
        hidden_sizes: The widths of the dense layers.
        layer_norm: Whether each ReLU follows a layer normalization.
        zero_output: Whether a `FeedForward` on this torso starts with outputs of 0.
    """

    space: Space
    images: ImageLayout
    convolutions: Convolutions | None
    hidden_sizes: tuple[int, ...]
    layer_norm: bool
    zero_output: bool

    def __call__(self, observation: Any, action: Array | None = None) -> Array:
        """Returns `[hidden_sizes[-1]]` features. A flat action joins after the convolutions."""
        encoded = jax.tree.leaves(encode(self.space, observation, self.images))
        parts = [self._convolve(*x).ravel() for x in zip(leaves(self.space), encoded, strict=True)]
        features = jnp.concatenate(parts if action is None else [*parts, action])
        for size in self.hidden_sizes:
            features = self._activate(dense(features, size))
        return features

    def _convolve(self, leaf: ArraySpace, features: Array) -> Array:
        if (axis := channel_axis(leaf, self.images)) is None:
            return features
        features = jnp.moveaxis(jnp.atleast_3d(features), axis, 2)
        side = min(features.shape[:2])
        suitable = LARGE_IMAGE if side >= 36 else SMALL_IMAGE if side >= 3 else ()
        for channels, size, stride in suitable if self.convolutions is None else self.convolutions:
            convolution = nn.Conv(
                channels, (size, size), stride, padding="VALID", conv_general_dilated=convolve
            )
            features = self._activate(convolution(features))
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
    def __call__(self, observation: Any, action: Array | None = None) -> Array:
        """Returns `[outputs]` for one observation, and for a critic one flat action."""
        features = self.torso(observation, action)
        outputs = dense(features, self.outputs + self.dueling, self.torso.zero_output)
        if not self.dueling:
            return outputs
        value, advantages = outputs[0], outputs[1:]
        return value + advantages - jnp.mean(advantages)


class Encoded(nn.Module):
    """A user's module, which is given the encoded observation.

    Attributes:
        space: The space of the inputs.
        images: Which leaves are images.
        make_module: Returns the module when it is called without arguments.
    """

    space: Space
    images: ImageLayout
    make_module: Any

    @nn.compact
    def __call__(self, observation: Any) -> Array:
        """Returns the module's output for one observation, in float32."""
        return jnp.float32(self.make_module()(encode(self.space, observation, self.images)))
