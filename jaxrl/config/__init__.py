"""Reads a config, expands its sweep, validates it and serializes it."""
