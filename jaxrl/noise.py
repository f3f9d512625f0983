"""Declarations of random draws, which the engine generates in bulk.

An environment or an agent declares the random values that it needs as a pytree of the classes in
this module, such as `(Uniform(), Normal((3,)))`. Its `noise` argument is then the same pytree,
filled with values. This is faster than splitting keys, which remains available through `Key`.
"""

from jaxrl.core.noise import Bits, Integer, Key, Noise, Normal, Uniform, below, draw, sample

__all__ = ["Bits", "Integer", "Key", "Noise", "Normal", "Uniform", "below", "draw", "sample"]
