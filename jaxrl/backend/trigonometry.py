"""Sine and cosine as polynomials, because on a CPU XLA calls libm for one number at a time."""

import functools
import math

import jax.numpy as jnp
from jax import Array

# Taylor coefficients in x**2, highest first: enough for float32 on [-pi/2, pi/2].
_SINE = [(-1) ** k / math.factorial(2 * k + 1) for k in reversed(range(6))]
_COSINE = [(-1) ** k / math.factorial(2 * k) for k in reversed(range(7))]
_PI_HEAD = 3.140625  # has so few bits that its multiples are exact


def sin_cos(angle: Array) -> tuple[Array, Array]:
    """Returns the sine and cosine of an angle of up to a few turns, to 3e-7 and within [-1, 1]."""
    half_turns = jnp.round(angle / math.pi)
    sign = jnp.where(half_turns.astype(jnp.int32) & 1, -1.0, 1.0)
    sin, cos = small_sin_cos(angle - half_turns * _PI_HEAD - half_turns * (math.pi - _PI_HEAD))
    return sign * jnp.clip(sin, -1, 1), sign * jnp.minimum(cos, 1)


def wrapped(angle: Array) -> Array:
    """Returns the equivalent angle between -pi and pi."""
    return angle - 2 * math.pi * jnp.round(angle / (2 * math.pi))


def small_sin_cos(angle: Array) -> tuple[Array, Array]:
    """Returns the sine and cosine of an angle from -pi/2 to pi/2, faster than `sin_cos`."""
    square = angle * angle
    return angle * _horner(_SINE, square), _horner(_COSINE, square)


def _horner(coefficients: list[float], x: Array) -> Array:
    highest, *rest = coefficients
    return functools.reduce(lambda total, term: total * x + term, rest, jnp.full_like(x, highest))
