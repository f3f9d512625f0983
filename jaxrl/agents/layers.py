"""Flax's dense layer and layer norm, with their arithmetic arranged for a CPU.

The values and derivatives are the usual ones. A derivative is written forwards, in the form whose
transpose makes the fewest passes over a batch.
"""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from flax import linen as nn
from jax import Array

from jaxrl.backend import materialize

FEW_INPUTS = 8  # written out, their product fuses with the bias and the activation
NORM_EPSILON = 1e-6


def dense(features: Array, outputs: int) -> Array:
    """Adds a dense layer to the calling module, and applies it to a vector."""
    return nn.Dense(outputs, dot_general=lambda x, kernel, *_, **__: _product(x, kernel))(features)


class LayerNorm(nn.Module):
    """Normalises the last axis."""

    @nn.compact
    def __call__(self, features: Array) -> Array:
        scale = self.param("scale", nn.initializers.ones, features.shape[-1:], jnp.float32)
        bias = self.param("bias", nn.initializers.zeros, features.shape[-1:], jnp.float32)
        normalise = functools.partial(_layer_norm, scale, bias)
        return jnp.vectorize(normalise, signature="(n)->(n)")(materialize(features))


@jax.custom_jvp
def _product(x: Array, kernel: Array) -> Array:
    if len(x) > FEW_INPUTS:
        return x @ kernel
    return functools.reduce(jnp.add, map(jnp.multiply, materialize(x), kernel))


@_product.defjvp
def _product_derivative(primals: Any, tangents: Any) -> tuple[Array, Array]:
    (x, kernel), (dx, dkernel) = primals, tangents
    if kernel.shape[1] < len(x):
        # The gradient transposes a batch of one side. This makes that the narrow one.
        dkernel = materialize(dkernel.T).T
    return _product(x, kernel), dx @ kernel + x @ dkernel


@jax.custom_jvp
def _layer_norm(scale: Array, bias: Array, x: Array) -> Array:
    return scale * _standardised(x)[0] + bias


@_layer_norm.defjvp
def _layer_norm_derivative(primals: Any, tangents: Any) -> tuple[Array, Array]:
    (scale, bias, x), (dscale, dbias, dx) = primals, tangents
    z, factor = _standardised(x)
    dz = factor * dx  # before the mean and the spread follow it

    def scaled_mean(values: Array) -> Array:
        return scale[:, None] @ jnp.mean(values, keepdims=True)

    change = scale * dz - scaled_mean(dz) + z * materialize(dscale - scaled_mean(z * dz)) + dbias
    return scale * z + bias, change


def _standardised(x: Array) -> tuple[Array, Array]:
    """`x` with mean 0 and variance 1, and the factor that gave it that variance."""
    mean = jnp.mean(x)
    factor = jax.lax.rsqrt(jnp.maximum(jnp.mean(x * x) - mean * mean, 0) + NORM_EPSILON)
    return (x - mean) * factor, factor
