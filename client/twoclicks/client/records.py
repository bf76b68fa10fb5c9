"""What the server replies with. Fields that a newer server adds are ignored."""

from datetime import datetime
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from twoclicks_core import labels
from twoclicks_core.errors import InputError
from twoclicks_core.masks import Mask, Rle, paint_objects

ImageState = Literal["unlabelled", "started", "done", "skipped", "accepted", "returned"]
Polyline = list[tuple[float, float]]
"""Points (x, y)."""


class LabelClass(BaseModel):
    id: int
    name: str
    color: str
    archived: bool
    merged_into_id: int | None
    part_of: int | None


class Project(BaseModel):
    id: int
    name: str
    role: Literal["annotator", "reviewer", "admin"]
    classes: list[LabelClass]
    image_count: int
    done_count: int

    def class_id(self, name: str) -> int:
        ids = {entry.name: entry.id for entry in self.classes if entry.merged_into_id is None}
        if name not in ids:
            raise InputError(
                f"The project has no class {name!r}. Add it, or choose one of: {', '.join(ids)}."
            )
        return ids[name]


class Image(BaseModel):
    id: int
    project_id: int
    name: str
    width: int
    height: int
    split: str | None
    state: ImageState
    revision: int
    label_count: int
    boundary_count: int
    """How many of those labels are people's boundaries."""
    class_ids: list[int]
    nothing_here: bool
    prepared: bool
    held_out: bool
    doubt_note: str | None
    easiness: float | None
    """Of its pseudo-label, from 0 to 1. None if it has none."""


class Rejected(BaseModel):
    name: str
    error: str


class AddedBoundaries(BaseModel):
    name: str
    image_id: int
    people: int
    """How many people's boundaries the file holds."""


class Upload(BaseModel):
    images: list[Image] = []
    """In the order sent. A file that the project already had under another name gives that image."""
    boundaries: list[AddedBoundaries] = []
    rejected: list[Rejected] = []
    skipped: list[str] = []
    """The names of the images that an earlier upload sent."""


class Labels(labels.Labels):
    revision: int = 0
    """The revision that these labels were read at, and 0 for an image that has never been saved."""


class Job(BaseModel):
    id: int
    project_id: int
    kind: str
    """Such as training, pseudo_labels, import or export."""
    state: Literal["queued", "running", "done", "failed", "cancelled"]
    phase: str
    progress: float
    """From 0 to 1."""
    seconds_left: float | None
    waiting: str | None
    """Why the job is not moving."""
    error: str | None
    model_id: int | None
    result: dict[str, Any] | None = None
    """By kind, once it is done. With "file", there is something to download."""


class Problem(BaseModel):
    text: str
    """Where the labels cannot teach, and what to add."""
    blocking: bool
    """A job would be refused. Otherwise it is a warning."""


class LogLine(BaseModel):
    at: datetime
    text: str


class ModelClass(BaseModel):
    id: int
    name: str
    index: int


class Model(BaseModel):
    id: int
    project_id: int
    number: int
    task: str
    method: str
    preset: str
    dense_crf: bool
    detector: str | None
    """For the tasks boundary and edges, and else None."""
    classes: list[ModelClass]
    report: dict[str, Any]
    promoted: bool
    created_at: datetime


class ClassMask(BaseModel):
    class_id: int
    rle: Rle

    def to_array(self) -> NDArray[np.bool_]:
        """bool (height, width) of the upright image."""
        return Mask.from_rle(self.rle).to_array()


class PredictedMask(ClassMask):
    name: str
    area: int
    confidence: float
    """From 0 to 1."""


class _Prediction(BaseModel):
    model_id: int
    task: str
    width: int
    height: int
    classes: list[ModelClass]


class Prediction(_Prediction):
    """Of a semantic model."""

    masks: list[PredictedMask]

    def to_array(self) -> NDArray[np.uint16]:
        """uint16 (height, width) of the upright image: each pixel's `ModelClass.index`, background 0."""
        indices = {entry.id: entry.index for entry in self.classes}
        pixels = np.zeros((self.height, self.width), np.uint16)
        for predicted in self.masks:
            mask = Mask.from_rle(predicted.rle)
            pixels[mask.window][mask.pixels] = indices[predicted.class_id]
        return pixels


class ClassBoundary(PredictedMask):
    polylines: list[Polyline]


class BoundaryPrediction(_Prediction):
    """Of a boundary or edges model. Its own `rle` and `polylines` are those of all classes together."""

    threshold: float
    confidence: float
    rle: Rle
    polylines: list[Polyline]
    masks: list[ClassBoundary]
    """One for each class that was found."""

    def to_array(self) -> NDArray[np.bool_]:
        """bool (height, width) of the upright image: the thin lines that reach the threshold."""
        return Mask.from_rle(self.rle).to_array()


class ObjectRecord(BaseModel):
    id: int
    """From 1 for the image's best."""
    class_id: int | None
    """None for an object that is only the union of its parts."""
    name: str
    score: float
    box: labels.Rectangle
    area: int | float
    """In pixels: of its mask, or for the task detect of its box."""
    parent_id: int | None
    """For a part, the `id` of its object, if that was found."""


class PredictedObject(ObjectRecord):
    rle: Rle | None
    """None for the task detect."""

    def to_mask(self) -> Mask:
        if self.rle is None:
            raise InputError("The task detect gives only boxes. For masks, train the task instance.")
        return Mask.from_rle(self.rle)

    def to_array(self) -> NDArray[np.bool_]:
        """bool (height, width) of the upright image."""
        return self.to_mask().to_array()


class ObjectPrediction(_Prediction):
    """Of an instance, detect or parts model."""

    threshold: float
    objects: list[PredictedObject]
    """Those that reach the threshold, best first."""

    def to_array(self) -> NDArray[np.int32]:
        """int32 (height, width) of the upright image: the `id` of the smallest object on each pixel, or 0."""
        return paint_objects([one.to_mask() for one in self.objects], (self.width, self.height))


class Marks(BaseModel):
    """The three-valued pseudo-label from which a detector learns."""

    width: int
    height: int
    source: str
    """What they came from, in words."""
    positive: Rle
    ignore: Rle

    def to_array(self) -> NDArray[np.uint8]:
        """uint8 (height, width): 1 on a boundary, 0 off it, and 255 where training ignores the pixel."""
        values = np.zeros((self.height, self.width), np.uint8)
        values[Mask.from_rle(self.ignore).to_array()] = 255
        values[Mask.from_rle(self.positive).to_array()] = 1
        return values


class PseudoLabels(BaseModel):
    """What a project has. The rest is None if no job has made any."""

    images: int
    stale: int
    """How many of those images' labels have changed since."""
    job_id: int | None
    method: str | None
    preset: str | None
    created_at: datetime | None


class PseudoLabel(BaseModel):
    masks: list[ClassMask]
    """One for each class that it shows."""
    unsure: Rle
    easiness: float
    """From 0 to 1. The lowest most need a box or a scribble."""
    method: str
    stale: bool
    """The image's labels have changed since."""
