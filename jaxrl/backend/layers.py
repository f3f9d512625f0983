"""The arithmetic of network layers, arranged for speed. Values and derivatives are the usual ones.

Each derivative is written in forward mode, in the form whose transpose makes the fewest passes over
a batch.
"""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.experimental.layout import Layout, with_layout_constraint

from jaxrl.backend.compiler import materialize, on_gpu

NARROW = 8  # A layer with so few inputs or outputs is faster as plain arithmetic.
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


def vecmat(x: Array, kernel: Array) -> Array:
    """Returns `x @ kernel`, for `[inputs]` and `[inputs, outputs]`."""
    narrow = on_gpu() and min(kernel.shape) <= NARROW
    return _fused_vecmat(x, kernel) if narrow else _vecmat(x, kernel)


@jax.custom_jvp
def _vecmat(x: Array, kernel: Array) -> Array:
    if len(x) > NARROW:
        return x @ kernel
    return functools.reduce(jnp.add, map(jnp.multiply, materialize(x), kernel))


@_vecmat.defjvp
def _vecmat_derivative(primals: Any, tangents: Any) -> tuple[Array, Array]:
    (x, kernel), (dx, dkernel) = primals, tangents
    if kernel.shape[1] < len(x):
        # The gradient transposes a batch of one operand. This makes that the narrow one.
        dkernel = materialize(dkernel.T).T
    return _vecmat(x, kernel), dx @ kernel + x @ dkernel


@jax.custom_jvp
def _fused_vecmat(x: Array, kernel: Array) -> Array:
    """Fuses with its neighbors on a GPU, where cuBLAS needs the wide side written to memory."""
    if len(x) <= NARROW:
        return functools.reduce(jnp.add, x[:, None] * kernel)
    return _sum_products(x, kernel)


@_fused_vecmat.defjvp
def _fused_vecmat_derivative(primals: Any, tangents: Any) -> tuple[Array, Array]:
    (x, kernel), (dx, dkernel) = primals, tangents
    if len(x) <= NARROW:
        change = dx @ kernel + jnp.sum(x[:, None] * dkernel, axis=0)
    else:
        change = _sum_products(dx, kernel) + _sum_products(x, dkernel)
    # The outputs stay the last axis of a batch. Otherwise XLA transposes the wide side.
    return with_layout_constraint((_fused_vecmat(x, kernel), change), Layout((0,)))


def _sum_products(x: Array, kernel: Array) -> Array:
    return jnp.sum(x[None] * kernel.T, axis=1)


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
