"""Wrappers, which change what an agent observes or how often it acts."""
