"""Smooth shapes and fitted text on Pillow, and what every picture shares."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import matplotlib
from PIL import Image, ImageDraw, ImageFont

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, SKY, ORANGE, RED, YELLOW, PURPLE = "#0072B2", "#56B4E9", "#E69F00", "#D55E00", "#F0E442", "#CC79A7"
INK, GREY, PAPER, WHITE = "#1F2933", "#9AA5B1", "#F5F7FA", "#FFFFFF"
_CAPTION_HEIGHT = 32
_OVERSAMPLING = 2
_SMALLEST_TEXT = 9
# Pillow's own font has no accents or Greek, and names may.
_FONT = f"{matplotlib.get_data_path()}/fonts/ttf/DejaVuSans.ttf"

Point = tuple[float, float]


def captioned(picture: Image.Image, words: str) -> Image.Image:
    """A new image of `picture`, with `words` in a strip below it."""
    image = picture.crop((0, 0, picture.width, picture.height + _CAPTION_HEIGHT))
    image.paste(_strip(words, picture.width), (0, picture.height))
    return image


@lru_cache(maxsize=256)
def _strip(words: str, width: int) -> Image.Image:
    canvas = Canvas(width, _CAPTION_HEIGHT, INK)
    canvas.text((width / 2, _CAPTION_HEIGHT / 2), words, 16, WHITE, width - 12)
    return canvas.finish()


@lru_cache(maxsize=64)
def _font(size: int) -> Any:
    return ImageFont.truetype(_FONT, size * _OVERSAMPLING)


class Canvas:
    """Draws at twice the size and shrinks at the end, because Pillow's shapes are not anti-aliased."""

    def __init__(self, width: int, height: int, background: str = PAPER) -> None:
        self._image = Image.new("RGB", (width * _OVERSAMPLING, height * _OVERSAMPLING), background)
        self._draw = ImageDraw.Draw(self._image)

    def rectangle(self, corner: Point, opposite: Point, fill: str | None, outline: str | None = None) -> None:
        self._draw.rectangle(_scaled(corner, opposite), fill, outline, _OVERSAMPLING)

    def ellipse(self, centre: Point, radii: Point, fill: str | None, outline: str, width: int = 2) -> None:
        (x, y), (rx, ry) = centre, radii
        self._draw.ellipse(_scaled((x - rx, y - ry), (x + rx, y + ry)), fill, outline, width * _OVERSAMPLING)

    def polygon(self, points: Sequence[Point], fill: str) -> None:
        self._draw.polygon(_scaled(*points), fill)

    def line(self, points: Sequence[Point], fill: str, width: int = 2) -> None:
        self._draw.line(_scaled(*points), fill, width * _OVERSAMPLING, joint="curve")

    def arrow(self, tail: Point, tip: Point, fill: str, width: int = 2) -> None:
        angle = math.atan2(tip[1] - tail[1], tip[0] - tail[0])
        length = 4 + 2 * width
        left, base, right = (
            (tip[0] - length * math.cos(angle + turn), tip[1] - length * math.sin(angle + turn))
            for turn in (-0.45, 0, 0.45)
        )
        self.line([tail, base], fill, width)
        self.polygon([tip, left, base, right], fill)

    def text(self, centre: Point, words: str, size: int, fill: str = INK, room: float = math.inf) -> None:
        """Centred text that shrinks, and then is cut, to fit a width of `room`."""
        words, room = words[:200], room * _OVERSAMPLING
        while size > _SMALLEST_TEXT and _font(size).getlength(words) > room:
            size -= 1
        while len(words) > 4 and _font(size).getlength(words) > room:
            words = words[:-4] + "..."
        self._draw.text(_scaled(centre)[0], words, fill, _font(size), anchor="mm")

    def finish(self) -> Image.Image:
        return self._image.reduce(_OVERSAMPLING)


def _scaled(*points: Point) -> list[Point]:
    return [(x * _OVERSAMPLING, y * _OVERSAMPLING) for x, y in points]
