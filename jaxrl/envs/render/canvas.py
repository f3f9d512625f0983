"""A picture to draw on in the units of an environment, with y upwards."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

Picture = NDArray[np.uint8]  # [height, width, 3]
Place = tuple[Any, Any]

WIDTH, HEIGHT = 480, 320
INK, PAPER, GREY = "#22303c", "#ffffff", "#d5dbe0"
BLUE, ORANGE, GREEN, RED = "#3274b5", "#e8892b", "#4aa564", "#cf4a42"

_FINE = 2  # drawn this many times as large and then shrunk, for smooth edges


class Canvas:
    """Shows at least the rectangle from `low` to `high`, centred and undistorted."""

    def __init__(self, low: Place, high: Place) -> None:
        self._image = Image.new("RGB", (WIDTH * _FINE, HEIGHT * _FINE), PAPER)
        self._pen, self._centre = ImageDraw.Draw(self._image), np.add(low, high) / 2
        self._scale = float(np.min(np.divide(self._image.size, np.subtract(high, low))))

    def line(self, places: Sequence[Place], width: float, colour: str = INK) -> None:
        thickness = max(1, round(width * self._scale))
        self._pen.line(self._pixels(places), colour, thickness, joint="curve")

    def polygon(self, places: Sequence[Place], colour: str) -> None:
        self._pen.polygon(self._pixels(places), colour)

    def box(self, low: Place, high: Place, colour: str) -> None:
        self.polygon([low, (low[0], high[1]), high, (high[0], low[1])], colour)

    def disc(self, centre: Place, radius: float, colour: str, rim: str | None = None) -> None:
        (x, y), size = self._pixels([centre])[0], radius * self._scale
        self._pen.ellipse((x - size, y - size, x + size, y + size), colour, rim, _FINE)

    def text(self, centre: Place, text: str, height: float, colour: str = INK) -> None:
        font = ImageFont.load_default(max(1, height * self._scale))
        self._pen.text(self._pixels([centre])[0], text, colour, font, anchor="mm", align="center")

    def pixels(self, colours: Picture) -> None:
        """Fills the rectangle from (0, 0) to (columns, rows) with squares."""
        (left, top), (right, bottom) = self._pixels([(0, len(colours)), (colours.shape[1], 0)])
        size = max(1, round(right - left)), max(1, round(bottom - top))
        squares = Image.fromarray(colours).resize(size, Image.Resampling.NEAREST)
        self._image.paste(squares, (round(left), round(top)))

    def finish(self) -> Picture:
        return np.array(self._image.reduce(_FINE))

    def _pixels(self, places: Sequence[Place]) -> list[tuple[float, float]]:
        offsets = (np.array(places, float) - self._centre) * (self._scale, -self._scale)
        return [(x, y) for x, y in offsets + np.divide(self._image.size, 2)]
