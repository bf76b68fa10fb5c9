"""The shapes that drawing tools have in common: those of CVAT, labelme and Label Studio."""

import math
from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from twoclicks_core.errors import InputError
from twoclicks_core.formats.conversion import MOST_VOID
from twoclicks_core.formats.documents import numbers
from twoclicks_core.formats.index_png import read_indices
from twoclicks_core.formats.polygons import area, fill
from twoclicks_core.formats.reading import Reading, Record, is_background
from twoclicks_core.formats.sheets import Sheet
from twoclicks_core.formats.strokes import MAX_POINTS, MAX_STROKES, painting_to_strokes, strokes_to_painting
from twoclicks_core.formats.writing import Item, Writing
from twoclicks_core.labels import Flags, Labels, Rectangle, Scribble, flags_of
from twoclicks_core.masks import Mask, Rle
from twoclicks_core.names import fold

Point = tuple[float, float]
"""(x, y) along pixel edges"""
BACKGROUND, IGNORED = "_background_", "__ignore__"
LINE_RADIUS = 1.5
"""These tools' lines have no width, so only the pixels right under one are sure."""
_ELLIPSE_POINTS = 180


def to_points(pairs: Iterable[Sequence[object]]) -> list[Point]:
    points = [numbers(pair, "Its points") for pair in pairs]
    if not points or any(len(point) != 2 for point in points):
        raise InputError("It needs points, each with an x and a y. Draw it again, or remove it.")
    return [(x, y) for x, y in points]


def corners(box: Rectangle) -> list[Point]:
    x0, y0, x1, y1 = box
    return [(x0, y0), (x1, y0), (x1, y1), (x0, y1)]


def turned(points: list[Point], degrees: float, pivot: Point) -> list[Point]:
    """Clockwise, as seen on the screen."""
    if not degrees:
        return points
    cos, sin, (a, b) = math.cos(math.radians(degrees)), math.sin(math.radians(degrees)), pivot
    return [(a + (x - a) * cos - (y - b) * sin, b + (x - a) * sin + (y - b) * cos) for x, y in points]


def ellipse(centre: Point, radii: Point, degrees: float = 0) -> list[Point]:
    angles = (math.tau * step / _ELLIPSE_POINTS for step in range(_ELLIPSE_POINTS))
    points = [(centre[0] + radii[0] * math.cos(a), centre[1] + radii[1] * math.sin(a)) for a in angles]
    return turned(points, degrees, centre)


def check_window(width: int, height: int, size: tuple[int, int]) -> None:
    """A mask may overhang its image of `size`, but must not take memory out of all proportion."""
    if not (0 < width <= 2 * size[0] and 0 < height <= 2 * size[1]):
        raise InputError(
            f"A mask of {width} x {height} pixels does not fit the {size[0]} x {size[1]} image. "
            "Give the image that was labelled."
        )


def placed(pixels: NDArray[np.bool_], left: int, top: int, size: tuple[int, int]) -> Rle:
    """What lies in an image of `size` (width, height) of `pixels` (h, w), which start at (`left`, `top`)."""
    inside = pixels[max(-top, 0) : max(size[1] - top, 0), max(-left, 0) : max(size[0] - left, 0)]
    return Mask(inside, min(max(left, 0), size[0]), min(max(top, 0), size[1]), size).cropped().to_rle()


@dataclass(frozen=True)
class _Figure:
    title: str
    class_id: int
    level: tuple[float, int]
    """Its layer, and its place in the file. More is on top."""
    box: Rectangle | None = None
    rle: Rle | None = None
    """None for a box, and for an area if masks are not read."""
    crowd: bool = False
    difficult: bool = False


class Figures:
    """Gathers one image's shapes, each in a `record`. `finish` puts them on its sheet.

    Areas of one class and `group` are one object. An area of the background cuts a hole in those below it.
    """

    def __init__(self, reading: Reading, file: str, sheet: Sheet) -> None:
        self.size = sheet.size
        self._reading, self._file, self._sheet = reading, file, sheet
        self._groups: defaultdict[Hashable, list[_Figure]] = defaultdict(list)
        self._cuts: list[tuple[tuple[float, int], Rle]] = []
        self._title, self._count, self._ignored = "", 0, 0
        self._has_tags = self._has_others = False
        self.flags = Flags(crowd=False, difficult=False)
        """Those of the shapes that are added next."""

    def record(self, title: str) -> Record:
        """A `with` block for one shape, such as "shape 3"."""
        self._title, self._count = title, self._count + 1
        return self._reading.record(self._file, title, self._sheet)

    def box(self, name: str, points: list[Point], group: Hashable = None, layer: float = 0) -> None:
        """The upright box around its corners."""
        xs, ys = zip(*points, strict=True)
        # Percentages and turns leave noise in the last digits.
        x0, y0, x1, y1 = (round(side, 4) for side in numbers((min(xs), min(ys), max(xs), max(ys))))
        if self._is_class(name):
            self._add(name, group, layer, (x0, y0, x1, y1), None)
        else:
            self.polygon(name, points if points[2:] else corners((x0, y0, x1, y1)), group, layer)

    def polygon(self, name: str, points: list[Point], group: Hashable = None, layer: float = 0) -> None:
        self.area(name, lambda: fill([points], self.size), group, layer)

    def area(self, name: str, mask: Callable[[], Rle], group: Hashable = None, layer: float = 0) -> None:
        rle = mask() if "masks" in self._reading.kinds else None
        if self._is_class(name):
            self._add(name, group, layer, None, rle)
        elif name == IGNORED:
            self._ignored += area(rle) if rle else 0
            self.skip("A region to be ignored has no class, so it is not read.", lost=False)
        elif rle:
            self._cuts.append(((layer, self._count), rle))

    def line(self, name: str, points: list[Point]) -> None:
        """A scribble."""
        self._has_others = True
        if "scribbles" not in self._reading.kinds or name == IGNORED:
            return
        if len(points) > MAX_POINTS or len(self._sheet.scribbles) == MAX_STROKES:
            raise InputError(
                f"An image can have {MAX_STROKES:,} lines of {MAX_POINTS:,} points. Simplify or remove it."
            )
        class_id = self._reading.class_id(name) if self._is_class(name) else None
        stroke = Scribble(class_id=class_id, points=points, radius=LINE_RADIUS)
        Labels(scribbles=[stroke]).fit(*self.size, {class_id or 0})
        self._sheet.scribbles.append(stroke)

    def tag(self, name: str) -> None:
        self._has_tags = True
        if name == IGNORED:
            self.skip("The image is marked to be ignored, so it is not done.", lost=True)
        elif "tags" in self._reading.kinds and self._is_class(name):
            self._sheet.add_tag(self._reading.class_id(name))

    def skip(self, cause: str, *, lost: bool) -> None:
        """For a valid shape that is of no use. If an object is `lost` with it, the image is not done."""
        self._has_others = True
        self._reading.skip(self._file, self._title, cause, self._sheet if lost else None)

    def finish(self) -> None:
        sheet, cut = self._sheet, _Cutter(self._cuts, self.size) if self._cuts else None
        for figures in self._groups.values():
            boxes = [figure for figure in figures if figure.box]
            if areas := [figure for figure in figures if not figure.box]:
                with self.record(areas[0].title):
                    # A group's only box is that of its mask.
                    self._add_areas(areas, [boxes.pop()] if len(boxes) == 1 else [], cut)
            for figure in boxes:
                with self.record(figure.title):
                    sheet.add_object(figure.class_id, figure.box, **flags_of(figure))
        sheet.partial |= self._ignored > MOST_VOID * self.size[0] * self.size[1]
        empty = not (self._groups or self._has_tags or self._has_others)
        if self._groups or empty:
            sheet.complete("boxes", "masks")
        if self._has_tags or empty:
            sheet.complete("tags")

    def _is_class(self, name: object) -> bool:
        if not isinstance(name, str):
            raise InputError("Its label is not text. Give it the name of a class.")
        if is_background(name):
            return fold(name) in map(fold, self._reading.classes.values())
        return name != IGNORED

    def _add(self, name: str, group: Hashable, layer: float, box: Rectangle | None, rle: Rle | None) -> None:
        figure = _Figure(
            self._title, self._reading.class_id(name), (layer, self._count), box, rle, **self.flags
        )
        self._groups[self._count if group is None else (figure.class_id, group)].append(figure)

    def _add_areas(self, areas: list[_Figure], boxes: list[_Figure], cut: _Cutter | None) -> None:
        def mask() -> Rle:
            parts = [(figure.level, figure.rle) for figure in areas if figure.rle]
            return Rle.union([cut.apply(level, rle) if cut else rle for level, rle in parts])

        box = boxes[0].box if boxes else None
        self._sheet.add_object(areas[0].class_id, box, mask, **flags_of(*areas, *boxes))


class _Cutter:
    """The areas of background, painted once so that many of them on many objects take no longer."""

    def __init__(self, cuts: list[tuple[tuple[float, int], Rle]], size: tuple[int, int]) -> None:
        cuts = sorted(cuts, key=lambda cut: cut[0])
        self._levels = [level for level, _ in cuts]
        self._top = np.zeros(size[::-1], np.min_scalar_type(len(cuts)))
        for number, (_, rle) in enumerate(cuts, 1):
            mask = Mask.from_rle(rle)
            self._top[mask.window][mask.pixels] = number

    def apply(self, level: tuple[float, int], rle: Rle) -> Rle:
        mask = Mask.from_rle(rle)
        kept = mask.pixels & (self._top[mask.window] <= bisect(self._levels, level))
        return placed(kept, mask.left, mask.top, mask.size)


def lines_of(writing: Writing, item: Item) -> list[tuple[str, list[Point]]]:
    """Its scribbles as lines of two points or more, each after the name of its class."""
    example, class_ids = item.example, list(writing.classes)
    strokes = example.labels.scribbles
    if any(stroke.erase for stroke in strokes):
        painting = strokes_to_painting(strokes, class_ids, item.size, item.size)
        strokes = painting_to_strokes(painting, class_ids)
    if example.scribble_map:
        painting = read_indices(example.scribble_map, item.size, len(class_ids))
        strokes = strokes + painting_to_strokes(painting, class_ids)
    names: dict[int | None, str] = dict([(None, BACKGROUND), *writing.classes.items()])
    strokes = [stroke for stroke in strokes if stroke.class_id in names]
    writing.lose(
        "Scribbles that become lines, which have no width",
        sum(stroke.radius != LINE_RADIUS for stroke in strokes),
    )
    return [(names[stroke.class_id], stroke.points * (1 if stroke.points[1:] else 2)) for stroke in strokes]


def count_open_tags(writing: Writing, item: Item) -> None:
    """These tools list all of an image's tags, or none."""
    if item.tags and not item.shapes and not item.example.labels.done:
        writing.lose("Images whose tags are not done, which the format cannot say: they may show more")
