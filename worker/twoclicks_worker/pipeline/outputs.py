"""One photo's prediction in each of its forms: what all tasks share, and the forms of masks."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, override

import numpy as np
from numpy.typing import NDArray

from twoclicks_core.formats.index_png import encode_indices
from twoclicks_core.formats.polygons import trace
from twoclicks_core.masks import Mask, split_indices
from twoclicks_core.names import default_color
from twoclicks_core.reply_forms import BatchFormat
from twoclicks_worker.pipeline.photo import Photo
from twoclicks_worker.vision.geometry import Size, resize_indices
from twoclicks_worker.vision.measuring import confidence, count_regions, split_regions
from twoclicks_worker.vision.overlays import Rgb, encode_jpeg, paint_areas, paint_legend

Content = bytes | str | dict[str, Any]
"""A picture, an SVG document, or JSON."""

MAX_OVERLAY_SIDE = 16384
"""Browsers show no more, and a JPEG holds only four times that."""
SPECK = 16
"""A region of fewer pixels, at the model's working size, is too small to be an object that it learnt."""


@dataclass(frozen=True)
class Wanted:
    format: BatchFormat
    threshold: float | None = None
    """For boundaries and objects. None stands for the model's own."""
    class_id: int | None = None
    """For boundaries: this class's alone."""
    colors: Mapping[int, str] = field(default_factory=dict)
    """By class id, as #rrggbb. A class with none gets the colour that a new project would give it."""


class Measure(NamedTuple):
    area: int
    regions: int
    confidence: float | None


ABSENT = Measure(0, 0, None)


@dataclass
class Output(ABC):
    photo: Photo
    classes: Mapping[int, str]
    """The model's names by id, in the order of their indices."""
    wanted: Wanted

    @abstractmethod
    def content(self) -> Content:
        """In the wanted format."""

    @abstractmethod
    def measures(self) -> Iterator[tuple[str, Measure]]:
        """By name, for every class."""

    def files(self) -> Iterator[tuple[str, Content]]:
        """What is written for a photo among many: the folder of each file, ending in "/" unless empty."""
        yield "", self.content()

    def listing(self) -> dict[str, Any] | None:
        """What the files that list the objects of many photos need to know of this one's."""
        return None

    def _colors(self) -> list[Rgb]:
        """Of the indices 1 to n."""
        texts = (self.wanted.colors.get(key) or default_color(at) for at, key in enumerate(self.classes))
        return [tuple(bytes.fromhex(text[1:])) for text in texts]

    def _overlay_size(self) -> Size:
        (width, height), zoom = self.photo.size, min(1, MAX_OVERLAY_SIDE / max(self.photo.size))
        return max(1, round(width * zoom)), max(1, round(height * zoom))

    def _caption(self, index: int, sureness: float) -> str:
        """The index tells classes apart where the font lacks their script."""
        return f"{index} {list(self.classes.values())[index - 1]}  {sureness:.0%}"


@dataclass
class MaskOutput(Output):
    indices: NDArray[np.uint16]
    """(height, width) of the photo."""
    sureness: NDArray[np.uint8]
    """Each pixel's highest probability, from 0 to 255, at the working size."""

    @override
    def content(self) -> Content:
        if self.wanted.format == "png":
            return encode_indices(self.indices, len(self.classes))
        if self.wanted.format == "overlay":
            return self._overlay()
        masks = []
        for index, mask in split_indices(self.indices):
            record = class_record(self.classes, index, mask) | {"confidence": confidence(mask, self.sureness)}
            if self.wanted.format == "json":
                masks.append(record | {"rle": mask.to_rle().model_dump()})
            else:
                masks.append(record | {"polygons": list(self._polygons(mask))})
        return {"width": self.photo.size[0], "height": self.photo.size[1], "masks": masks}

    @override
    def measures(self) -> Iterator[tuple[str, Measure]]:
        least = SPECK * self.indices.size / self.sureness.size
        found = {
            index: Measure(
                int(np.count_nonzero(mask.pixels)),
                count_regions(mask, least),
                confidence(mask, self.sureness),
            )
            for index, mask in split_indices(self.indices)
        }
        return ((name, found.get(index, ABSENT)) for index, name in enumerate(self.classes.values(), 1))

    def _polygons(self, mask: Mask) -> Iterator[dict[str, Any]]:
        # Listed, so that their numbering is freed before tracing needs the memory.
        for region in list(split_regions(mask)):
            [piece] = trace(region)
            yield {
                "outline": piece.outline.tolist(),
                "holes": [hole.tolist() for hole in piece.holes],
                "area": int(np.count_nonzero(region.pixels)),
                "confidence": confidence(region, self.sureness),
            }

    def _overlay(self) -> bytes:
        size, colors = self._overlay_size(), self._colors()
        found = [
            (np.count_nonzero(mask.pixels), index, confidence(mask, self.sureness))
            for index, mask in split_indices(self.indices)
        ]
        picture = self.photo.pixels(size)
        paint_areas(
            picture, self.indices if size == self.photo.size else resize_indices(self.indices, size), colors
        )
        largest_first = sorted(found, reverse=True)
        paint_legend(picture, [(self._caption(at, sure), colors[at - 1]) for _, at, sure in largest_first])
        return encode_jpeg(picture)


def class_record(classes: Mapping[int, str], index: int, mask: Mask) -> dict[str, Any]:
    """What JSON says of any class's mask. `classes` has names by id, in the order of the indices 1 to n."""
    class_id = list(classes)[index - 1]
    return {"class_id": class_id, "name": classes[class_id], "area": int(np.count_nonzero(mask.pixels))}
