"""Agents whose values are linear in features."""
