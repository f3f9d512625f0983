"""Environments with an exact finite model: bandits, gridworlds and transition tables."""
