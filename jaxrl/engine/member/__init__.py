"""What one member computes on its device, as pure functions."""
