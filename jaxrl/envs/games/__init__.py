"""Two-player games with afterstates."""
