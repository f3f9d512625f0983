"""Configs, sweeps and statistics: from what a user asks for to what they get back."""
