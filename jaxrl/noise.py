"""Declared random draws, for `from jaxrl.noise import Uniform`."""

from jaxrl.core.noise import Bits, Integer, Key, Noise, Normal, Uniform, below, draw, sample

__all__ = ["Bits", "Integer", "Key", "Noise", "Normal", "Uniform", "below", "draw", "sample"]
