"""A canvas for drawing in an environment's own units, with the y axis pointing up."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

Picture = NDArray[np.uint8]  # [height, width, 3]
Point = tuple[Any, Any]

WIDTH, HEIGHT = 480, 320
INK, PAPER, GRAY = "#22303c", "#ffffff", "#d5dbe0"
BLUE, ORANGE, GREEN, RED = "#3274b5", "#e8892b", "#4aa564", "#cf4a42"

_SUPERSAMPLING = 2  # the image is drawn this much larger and then shrunk, for smooth edges


class Canvas:
    """An image that shows at least the rectangle from `low` to `high`, centered and undistorted."""

    def __init__(self, low: Point, high: Point) -> None:
        self._image = Image.new("RGB", (WIDTH * _SUPERSAMPLING, HEIGHT * _SUPERSAMPLING), PAPER)
        self._pen, self._center = ImageDraw.Draw(self._image), np.add(low, high) / 2
        self._scale = float(np.min(np.divide(self._image.size, np.subtract(high, low))))

    def line(self, points: Sequence[Point], width: float, color: str = INK) -> None:
        """Draws a line through the points."""
        thickness = max(1, round(width * self._scale))
        self._pen.line(self._pixels(points), color, thickness, joint="curve")

    def polygon(self, points: Sequence[Point], color: str) -> None:
        """Draws a filled polygon."""
        self._pen.polygon(self._pixels(points), color)

    def box(self, low: Point, high: Point, color: str) -> None:
        """Draws a filled rectangle between two opposite corners."""
        self.polygon([low, (low[0], high[1]), high, (high[0], low[1])], color)

    def disc(self, center: Point, radius: float, color: str, rim: str | None = None) -> None:
        """Draws a filled circle, with an outline if `rim` is a color."""
        (x, y), size = self._pixels([center])[0], radius * self._scale
        self._pen.ellipse((x - size, y - size, x + size, y + size), color, rim, _SUPERSAMPLING)

    def text(self, center: Point, text: str, height: float, color: str = INK) -> None:
        """Draws centered text."""
        font = ImageFont.load_default(max(1, height * self._scale))
        self._pen.text(self._pixels([center])[0], text, color, font, anchor="mm", align="center")

    def pixels(self, colors: Picture) -> None:
        """Fills the rectangle from (0, 0) to (columns, rows) with one square for each pixel."""
        (left, top), (right, bottom) = self._pixels([(0, len(colors)), (colors.shape[1], 0)])
        size = max(1, round(right - left)), max(1, round(bottom - top))
        squares = Image.fromarray(colors).resize(size, Image.Resampling.NEAREST)
        self._image.paste(squares, (round(left), round(top)))

    def finish(self) -> Picture:
        """Returns the image, `uint8[height, width, 3]`."""
        return np.array(self._image.reduce(_SUPERSAMPLING))

    def _pixels(self, points: Sequence[Point]) -> list[tuple[float, float]]:
        offsets = (np.array(points, float) - self._center) * (self._scale, -self._scale)
        return [(x, y) for x, y in offsets + np.divide(self._image.size, 2)]
