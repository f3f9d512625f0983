"""Rendering states as images, apart from the dynamics."""
