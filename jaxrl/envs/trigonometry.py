"""Sine and cosine as polynomials. XLA's own call libm on a CPU, one number at a time."""

import math

import jax.numpy as jnp
from jax import Array

# Taylor coefficients in x**2, highest first: enough for float32 on [-pi/2, pi/2].
_SINE = [(-1) ** k / math.factorial(2 * k + 1) for k in reversed(range(6))]
_COSINE = [(-1) ** k / math.factorial(2 * k) for k in reversed(range(7))]


def sin_cos(angle: Array) -> tuple[Array, Array]:
    """The sine and cosine of an angle between -pi/2 and pi/2, to within 3e-7."""
    square = angle * angle
    return angle * _horner(_SINE, square), _horner(_COSINE, square)


def _horner(coefficients: list[float], x: Array) -> Array:
    total = jnp.full_like(x, coefficients[0])
    for coefficient in coefficients[1:]:
        total = total * x + coefficient
    return total
