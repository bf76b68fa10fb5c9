"""Predictions as polygons, and what a job that predicts many images made."""

from pydantic import BaseModel

from twoclicks.client.records import ModelClass, ObjectRecord

Ring = list[tuple[int, int]]
"""Points (x, y) along the edges of pixels. The first is not repeated."""


class Piece(BaseModel):
    outline: Ring
    holes: list[Ring]


class Polygon(Piece):
    area: int
    confidence: float


class ClassPolygons(BaseModel):
    class_id: int
    name: str
    area: int
    confidence: float
    """From 0 to 1: the mean probability of its pixels."""
    polygons: list[Polygon]


class ObjectPolygons(ObjectRecord):
    polygons: list[Piece]


class _Prediction(BaseModel):
    model_id: int
    width: int
    height: int
    classes: list[ModelClass]


class ObjectPolygonPrediction(_Prediction):
    threshold: float
    objects: list[ObjectPolygons]


class PolygonPrediction(_Prediction):
    masks: list[ClassPolygons]
    """One for each class that was found."""
