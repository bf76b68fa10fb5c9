"""Predicted objects as JSON, as a PNG of their numbers, and drawn over the photo."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any, Self, override

import numpy as np
from numpy.typing import NDArray

from twoclicks_core.errors import InputError
from twoclicks_core.formats.index_png import encode_indices
from twoclicks_core.formats.polygons import trace
from twoclicks_core.masks import paint_objects
from twoclicks_worker.pipeline.encoders import Encoders
from twoclicks_worker.pipeline.objects.model import ObjectModel
from twoclicks_worker.pipeline.objects.result_files import UNION
from twoclicks_worker.pipeline.outputs import ABSENT, Content, Measure, Output, Wanted
from twoclicks_worker.pipeline.photo import Photo
from twoclicks_worker.vision.geometry import resize_indices, scale_box
from twoclicks_worker.vision.objects.records import LEAST_SCORE, Found
from twoclicks_worker.vision.overlays import (
    WHITE,
    encode_jpeg,
    paint_areas,
    paint_box,
    paint_legend,
    paint_number,
    shaded,
)

MOST_PAINTED = 2**16 - 2


@dataclass
class ObjectOutput(Output):
    """An object's id is its place among those of the photo, from 1 for the best."""

    found: Sequence[Found]
    """Best first. Only for the format coco are any under the threshold."""
    threshold: float
    unions: bool = False
    """Whether the model joins parts into objects that have no class."""

    @classmethod
    def predict(
        cls, model: ObjectModel, encoders: Encoders, photo: Photo, wanted: Wanted, *, keep: bool
    ) -> Self:
        threshold = wanted.threshold or model.info.threshold
        # Which parts make an object depends on the threshold too.
        info = model.info.model_copy(update={"threshold": threshold})
        least = LEAST_SCORE if wanted.format == "coco" else max(threshold, LEAST_SCORE)
        found = replace(model, info=info).predict(encoders, photo, least=least, keep=keep)
        return cls(photo, info.classes, wanted, found, threshold, info.task == "parts" and not info.parents)

    @override
    def content(self) -> Content:
        if self.wanted.format == "png":
            return encode_indices(self._numbers(), len(self.found))
        if self.wanted.format == "overlay":
            return self._overlay()
        return self._json("polygons" if self.wanted.format == "polygons" else "rle")

    @override
    def listing(self) -> dict[str, Any]:
        return self._json("rle" if self.wanted.format == "coco" else None)

    @override
    def measures(self) -> Iterator[tuple[str, Measure]]:
        counted = self._counted()
        for index, name in list(enumerate(self._names()))[not self.unions :]:
            if own := counted.get(index):
                score = round(fmean(one.score for one in own), 3)
                yield name, Measure(round(sum(map(_area, own))), len(own), score)
            else:
                yield name, ABSENT

    def _json(self, shape: str | None) -> dict[str, Any]:
        """`shape` is the field that holds each mask."""
        class_ids, names, objects = [None, *self.classes], self._names(), []
        for number, one in enumerate(self.found, 1):
            record: dict[str, Any] = {
                "id": number,
                "class_id": class_ids[one.index],
                "name": names[one.index],
                "score": one.score,
                "box": [round(edge, 2) for edge in one.box],
                "area": _area(one),
                "parent_id": None if one.parent is None else one.parent + 1,
            }
            if shape == "rle":
                record["rle"] = one.mask and one.mask.to_rle().model_dump()
            elif shape and one.mask:
                record["polygons"] = [
                    {"outline": piece.outline.tolist(), "holes": [hole.tolist() for hole in piece.holes]}
                    for piece in trace(one.mask)
                ]
            objects.append(record)
        width, height = self.photo.size
        return {"width": width, "height": height, "threshold": self.threshold, "objects": objects}

    def _numbers(self) -> NDArray[np.uint16]:
        """(height, width) of the photo: the id of the smallest object on each pixel, or 0."""
        if len(self.found) > MOST_PAINTED:
            raise InputError(
                f"A picture holds at most {MOST_PAINTED:,} objects. Choose json, or cut the image up."
            )
        return paint_objects([one.mask for one in self.found if one.mask], self.photo.size).astype(np.uint16)

    def _overlay(self) -> bytes:
        size, colors, names = self._overlay_size(), [WHITE, *self._colors()], self._names()
        picture, wholes = self.photo.pixels(size), {one.parent for one in self.found}
        if any(one.mask for one in self.found):
            numbers = self._numbers() if size == self.photo.size else resize_indices(self._numbers(), size)
            shades = [shaded(colors[one.index], place) for place, one in enumerate(self.found)]
            paint_areas(picture, numbers, shades, outline=WHITE)
        boxes = [scale_box(one.box, self.photo.size, size) for one in self.found]
        for place, (one, box) in reversed(list(enumerate(zip(self.found, boxes, strict=True)))):
            # Its parts may hide all of an object's mask.
            mask = None if one.mask is None or place in wholes else one.mask.pixels
            if mask is None:
                paint_box(picture, box, colors[one.index])
            paint_number(picture, box, place + 1, mask)
        commonest_first = sorted(self._counted().items(), key=lambda entry: -len(entry[1]))
        paint_legend(picture, [(f"{names[at]}: {len(own)}", colors[at]) for at, own in commonest_first])
        return encode_jpeg(picture)

    def _counted(self) -> dict[int, list[Found]]:
        """Those that reach the threshold, by index."""
        counted = defaultdict(list)
        for one in self.found:
            if one.score >= self.threshold:
                counted[one.index].append(one)
        return counted

    def _names(self) -> list[str]:
        """By index."""
        return [UNION, *self.classes.values()]


def _area(one: Found) -> float:
    x0, y0, x1, y1 = one.box
    return int(np.count_nonzero(one.mask.pixels)) if one.mask else round((x1 - x0) * (y1 - y0), 2)
