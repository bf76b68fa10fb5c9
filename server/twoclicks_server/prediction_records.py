"""The JSON of a prediction, for each task."""

from typing import Annotated, Literal

from pydantic import Field

from twoclicks_core.labels import Rectangle
from twoclicks_core.masks import Rle
from twoclicks_core.recipes import OBJECT_TASKS
from twoclicks_core.reply_forms import Form
from twoclicks_server.routes.models import ModelClass
from twoclicks_server.schemas import Output

Polylines = Annotated[list[list[tuple[float, float]]], Field(description="Each is a list of [x, y].")]
Confidence = Annotated[
    float, Field(description="From 0 to 1: the mean probability of its pixels, or strength of its lines.")
]


class _Found(Output):
    class_id: int
    name: str
    area: int
    confidence: Confidence


class PredictedMask(_Found):
    rle: Rle


class Piece(Output):
    """Points are [x, y] along the edges of pixels, and the first is not repeated."""

    outline: list[tuple[int, int]]
    holes: list[list[tuple[int, int]]]


class Polygon(Piece):
    area: int
    confidence: Confidence


class ClassPolygons(_Found):
    polygons: list[Polygon]


class ClassBoundary(PredictedMask):
    polylines: Polylines


class _Prediction(Output):
    model_id: int
    width: int
    height: int
    classes: list[ModelClass]


class MaskPrediction(_Prediction):
    task: Literal["semantic"]
    masks: list[PredictedMask]


class PolygonPrediction(_Prediction):
    task: Literal["semantic"]
    masks: list[ClassPolygons]


class BoundaryPrediction(_Prediction):
    """Its own `rle` and `polylines` are the boundary of all classes together."""

    task: Literal["boundary", "edges"]
    threshold: float
    confidence: Confidence
    rle: Rle
    polylines: Polylines
    masks: list[ClassBoundary] = Field(description="The boundary of each class that was found.")


class _Object(Output):
    id: int = Field(description="From 1 for the image's best. It is the object's value in a PNG.")
    class_id: int | None = Field(description="Null for an object that is only the union of its parts.")
    name: str
    score: float = Field(description="From 0 to 1.")
    box: Rectangle
    area: int | float = Field(description="In pixels: of its mask, or for the task detect of its box.")
    parent_id: int | None = Field(description="For a part, the id of its object, if that was found.")


class PredictedObject(_Object):
    rle: Rle | None = Field(description="Null for the task detect.")


class ObjectPolygons(_Object):
    polygons: list[Piece]


class ObjectPrediction(_Prediction):
    task: Literal["instance", "detect", "parts"]
    threshold: float
    objects: list[PredictedObject] = Field(description="Those that reach the threshold, best first.")


class ObjectPolygonPrediction(_Prediction):
    task: Literal["instance", "parts"]
    threshold: float
    objects: list[ObjectPolygons]


Prediction = (
    MaskPrediction | PolygonPrediction | BoundaryPrediction | ObjectPrediction | ObjectPolygonPrediction
)


def prediction_record(task: str, form: Form) -> type[Prediction]:
    if task in OBJECT_TASKS:
        return ObjectPolygonPrediction if form == "polygons" else ObjectPrediction
    if task == "semantic":
        return PolygonPrediction if form == "polygons" else MaskPrediction
    return BoundaryPrediction
