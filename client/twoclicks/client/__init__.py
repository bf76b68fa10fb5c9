"""A typed client for the REST API. These names can also be imported from `twoclicks`."""

from twoclicks.client.api import Client
from twoclicks.client.dataset_records import ExportReport, ImportReport
from twoclicks.client.errors import ApiError, ConflictError, JobError
from twoclicks.client.oversight_records import AuditEvent, Delivery, Webhook
from twoclicks.client.records import (
    BoundaryPrediction,
    Image,
    Job,
    LabelClass,
    Labels,
    Marks,
    Model,
    ObjectPrediction,
    Prediction,
    Problem,
    Project,
    PseudoLabel,
    PseudoLabels,
    Upload,
)
from twoclicks.client.result_records import ObjectPolygonPrediction, PolygonPrediction
from twoclicks_core.labels import Boundaries, Box, Click, DoneRegion, Prompt, Scribble, TrueMask
from twoclicks_core.masks import Mask

__all__ = [
    "ApiError",
    "AuditEvent",
    "Boundaries",
    "BoundaryPrediction",
    "Box",
    "Click",
    "Client",
    "ConflictError",
    "Delivery",
    "DoneRegion",
    "ExportReport",
    "Image",
    "ImportReport",
    "Job",
    "JobError",
    "LabelClass",
    "Labels",
    "Marks",
    "Mask",
    "Model",
    "ObjectPolygonPrediction",
    "ObjectPrediction",
    "PolygonPrediction",
    "Prediction",
    "Problem",
    "Project",
    "Prompt",
    "PseudoLabel",
    "PseudoLabels",
    "Scribble",
    "TrueMask",
    "Upload",
    "Webhook",
]
