"""The arithmetic of network layers, arranged for speed. Values and derivatives are the usual ones.

Each derivative is written in forward mode, in the form whose transpose makes the fewest passes over
a batch on a CPU.
"""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrl.backend.compiler import materialize

FEW_INPUTS = 8  # unrolled, their product fuses with the bias and the activation
NORM_EPSILON = 1e-6


def convolve(images: Array, kernel: Array, strides: Any, *_: Any, **__: Any) -> Array:
    """Convolves without padding, as one matrix product with the image's patches.

    The gradient is several times as fast as that of XLA's own convolution on a CPU, and as that of
    the grouped convolution that `vmap` makes on a GPU.

    Args:
        images: `[batch, height, width, channels]`.
        kernel: `[height, width, channels, outputs]`.
        strides: The steps down and across.
    """
    (height, width), (down, across) = kernel.shape[:2], strides
    rows, columns = images.shape[1] - height + 1, images.shape[2] - width + 1
    patches = [
        images[:, y : y + rows : down, x : x + columns : across]
        for y, x in np.ndindex(height, width)
    ]
    return jnp.dot(jnp.concatenate(patches, axis=-1), kernel.reshape(-1, kernel.shape[-1]))


@jax.custom_jvp
def vecmat(x: Array, kernel: Array) -> Array:
    """Returns `x @ kernel`, for `[inputs]` and `[inputs, outputs]`."""
    if len(x) > FEW_INPUTS:
        return x @ kernel
    return functools.reduce(jnp.add, map(jnp.multiply, materialize(x), kernel))


@vecmat.defjvp
def _vecmat_derivative(primals: Any, tangents: Any) -> tuple[Array, Array]:
    (x, kernel), (dx, dkernel) = primals, tangents
    if kernel.shape[1] < len(x):
        # The gradient transposes a batch of one operand. This makes that the narrow one.
        dkernel = materialize(dkernel.T).T
    return vecmat(x, kernel), dx @ kernel + x @ dkernel


@jax.custom_jvp
def layer_norm(scale: Array, bias: Array, x: Array) -> Array:
    """Standardizes `x`, then scales and shifts it. All three arguments are `[features]`."""
    return scale * _standardize(x)[0] + bias


@layer_norm.defjvp
def _layer_norm_derivative(primals: Any, tangents: Any) -> tuple[Array, Array]:
    (scale, bias, x), (dscale, dbias, dx) = primals, tangents
    z, factor = _standardize(x)
    dz = factor * dx  # with the mean and the variance held fixed

    def scaled_mean(values: Array) -> Array:
        return scale[:, None] @ jnp.mean(values, keepdims=True)

    change = scale * dz - scaled_mean(dz) + z * materialize(dscale - scaled_mean(z * dz)) + dbias
    return scale * z + bias, change


def _standardize(x: Array) -> tuple[Array, Array]:
    """Returns `x` with mean 0 and variance 1, and the factor that gave it that variance."""
    mean = jnp.mean(x)
    factor = jax.lax.rsqrt(jnp.maximum(jnp.mean(x * x) - mean * mean, 0) + NORM_EPSILON)
    return (x - mean) * factor, factor
