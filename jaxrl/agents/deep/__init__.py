"""Agents that learn a neural network."""
