"""Telling which observations are images, and where their channels are."""

import numpy as np

from jaxrl.core.spaces import ArraySpace, Box, ImageLayout

MIN_SIDE = 5  # of a two-dimensional image. Anything smaller is more likely a table of features.


def channel_axis(space: ArraySpace, layout: ImageLayout = "auto") -> int | None:
    """Returns the axis of an image's channels, 0 or 2, or None if the values are not images.

    A two-dimensional image has the axis 2, once that is added to it.

    Args:
        space: The space of the values.
        layout: How to read a box with three axes. With "auto", the channels come first only if that
            axis is the shortest, and a box with two axes is an image too if it holds pixels.
            The box's own layout takes the place of "auto".
    """
    if not isinstance(space, Box):
        return None
    layout = space.layout if layout == "auto" else layout
    if layout == "auto" and len(space.shape) == 2:
        return 2 if min(space.shape) >= MIN_SIDE and holds_pixels(space) else None
    if layout == "none" or len(space.shape) != 3:
        return None
    if layout == "auto":
        return 0 if space.shape[0] < min(space.shape[1:]) else 2
    return 0 if layout == "channels-first" else 2


def holds_pixels(space: Box) -> bool:
    """Returns whether the elements are bytes or booleans, or all go from 0 to either 1 or 255."""
    usual = np.all(space.low == 0) and any(np.all(space.high == x) for x in (1, 255))
    return space.dtype.itemsize == 1 or bool(usual)
