"""Predictions drawn over their photo. Each function changes `picture`, RGB (height, width, 3), in place."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from twoclicks_core.labels import Rectangle
from twoclicks_worker.vision.geometry import Size

Picture = NDArray[np.uint8]
Rgb = tuple[int, ...]

OPACITY = 0.4
STRIP_PIXELS = 2**22
"""How many are painted at once, which bounds the memory."""
MAX_LEGEND_ROWS = 12
WHITE = 255, 255, 255
_SHADES = 0, 0.35, -0.35, 0.18, -0.18


def paint_areas(
    picture: Picture, indices: NDArray[np.uint16], colors: Sequence[Rgb], outline: Rgb | None = None
) -> None:
    """Tints the areas in `indices` (height, width), and outlines them in `outline` or their own colour.

    `colors` are of the indices 1 to n.
    """
    palette, pen = np.array([(0, 0, 0), *colors], np.uint8), _pen(picture, 2)
    rows, margin = max(1, STRIP_PIXELS // picture.shape[1]), len(pen)
    for top in range(0, len(picture), rows):
        strip, own = picture[top : top + rows], indices[top : top + rows]
        # With the rows around it, so that an outline does not break between strips.
        above = max(0, top - margin)
        around = cv2.morphologyEx(indices[above : top + rows + margin], cv2.MORPH_GRADIENT, pen)
        rim, inside = around[top - above :][:rows] > 0, own > 0
        paint = palette.take(own, 0)
        cv2.copyTo(cv2.addWeighted(strip, 1 - OPACITY, paint, OPACITY, 0), inside.view(np.uint8), strip)
        if outline:
            paint[:] = outline
        cv2.copyTo(paint, (rim & inside).view(np.uint8), strip)


def paint_lines(picture: Picture, places: NDArray[np.intp], size: Size, color: Rgb) -> None:
    """`places` are row * width + column in an image of `size`. Lines are widened to show on a screen."""
    (y, x), lines = np.divmod(places, size[0]), np.zeros(picture.shape[:2], np.uint8)
    lines[y * len(picture) // size[1], x * picture.shape[1] // size[0]] = 1
    wide = cv2.dilate(lines, _pen(picture, 1))
    picture.reshape(-1, 3)[np.flatnonzero(wide.view(bool))] = color


def shaded(color: Rgb, number: int) -> Rgb:
    """Lighter or darker by turns, so that neighbours of one class seldom look the same."""
    share = _SHADES[number % len(_SHADES)]
    return tuple(round(value + abs(share) * (255 * (share > 0) - value)) for value in color)


def paint_box(picture: Picture, box: Rectangle, color: Rgb) -> None:
    x0, y0, x1, y1 = map(round, box)
    cv2.rectangle(picture, (x0, y0), (x1 - 1, y1 - 1), color, max(2, max(picture.shape) // 1000))


def paint_number(picture: Picture, box: Rectangle, number: int, mask: NDArray[np.bool_] | None) -> None:
    """Deep in the `mask` (h, w) that spans the box, or else in its corner. A small box gets none."""
    font, size, text = cv2.FontFace("sans"), max(11, max(picture.shape) // 100), str(number)
    width, height = cv2.getTextSize((0, 0), text, (0, 0), font, size)[2] + 4, size + 3
    x0, y0, x1, y1 = (max(0, round(edge)) for edge in box)
    if x1 - x0 >= 2 * width and y1 - y0 >= 2 * height:
        across, down = (0, 0) if mask is None else _deepest(mask)
        left = x0 + max(0, min(round(across * (x1 - x0) - width / 2), x1 - x0 - width))
        top = y0 + max(0, min(round(down * (y1 - y0) - height / 2), y1 - y0 - height))
        picture[top : top + height, left : left + width] //= 3
        cv2.putText(picture, text, (left + 2, top + size), WHITE, font, size)


def paint_legend(picture: Picture, entries: Sequence[tuple[str, Rgb]]) -> None:
    """A row for each (text, colour) in the top left corner, as far as they fit in a third of the height."""
    font, size = cv2.FontFace("sans"), max(11, max(picture.shape) // 60)
    gap = size // 3
    height = size + gap
    for row, (text, color) in enumerate(entries[: min(MAX_LEGEND_ROWS, len(picture) // (3 * height))]):
        top, width = row * height, cv2.getTextSize((0, 0), text, (0, 0), font, size)[2]
        picture[top : top + height, :height] = color
        picture[top : top + height, height : height + width + 2 * gap] //= 4
        cv2.putText(picture, text, (height + gap, top + size), WHITE, font, size)


def encode_jpeg(picture: Picture) -> bytes:
    """This spoils the picture, to save a copy of it."""
    options = (
        cv2.IMWRITE_JPEG_QUALITY,
        90,
        cv2.IMWRITE_JPEG_SAMPLING_FACTOR,
        cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444,
    )
    for row in range(0, len(picture), 256):
        picture[row : row + 256] = cv2.cvtColor(picture[row : row + 256], cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", picture, options)[1].tobytes()


def _deepest(mask: NDArray[np.bool_]) -> tuple[float, float]:
    """Where it is farthest from its outline, as shares of its width and height."""
    coarse = cv2.resize(mask.view(np.uint8), (32, 32), interpolation=cv2.INTER_NEAREST)
    x, y = cv2.minMaxLoc(cv2.distanceTransform(np.pad(coarse, 1), cv2.DIST_L2, 3))[3]
    return (x - 0.5) / 32, (y - 0.5) / 32


def _pen(picture: Picture, reach: int) -> NDArray[np.uint8]:
    """A square that reaches this many pixels from its middle for each 2,000 of the picture's long side."""
    return np.ones((2 * max(reach // 2, reach * max(picture.shape) // 2000) + 1,) * 2, np.uint8)
