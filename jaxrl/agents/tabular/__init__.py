"""Agents that keep a table of values."""
