"""Predicts a photo, alone or as one of many, whatever the model's task."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from twoclicks_core.blobs import Blob
from twoclicks_core.errors import InputError
from twoclicks_core.outages import is_disk_full
from twoclicks_core.pictures import decoding_turn
from twoclicks_core.reply_forms import FORMS
from twoclicks_core.spreadsheets import Row
from twoclicks_worker.pipeline.encoders import Encoders
from twoclicks_worker.pipeline.model import Model
from twoclicks_worker.pipeline.outputs import Content, MaskOutput, Output, Wanted
from twoclicks_worker.pipeline.photo import Photo
from twoclicks_worker.pipeline.prediction_files import Prediction
from twoclicks_worker.pipeline.tasks import finds_objects

if TYPE_CHECKING:
    from twoclicks_worker.pipeline.boundaries.model import BoundaryModel
    from twoclicks_worker.pipeline.objects.model import ObjectModel

NO_MEMORY = "There is not enough memory for this image. Scale it down, or close other programs."

_turns = threading.Semaphore(8)


@dataclass(frozen=True, slots=True)
class Source:
    name: str
    """With its folders, as its owner knows it: "a/b.jpg"."""
    stem: str
    """The path of its results, without their ending."""
    path: Path | Blob
    digest: str | None = None


@contextmanager
def predicted(
    model: Model | BoundaryModel | ObjectModel,
    encoders: Encoders,
    photo: Photo,
    wanted: Wanted,
    *,
    keep: bool,
) -> Iterator[Output]:
    """Use the output within the block: very large photos take turns, to bound the memory."""
    with decoding_turn(_turns, photo.size):
        classes = model.info.classes
        if isinstance(model, Model):
            yield MaskOutput(photo, classes, wanted, *model.predict_with_sureness(encoders, photo, keep=keep))
        elif finds_objects(model):
            from twoclicks_worker.pipeline.objects.outputs import ObjectOutput

            yield ObjectOutput.predict(model, encoders, photo, wanted, keep=keep)
        else:
            from twoclicks_worker.pipeline.boundaries.outputs import LineOutput

            lines = model.predict(encoders, photo, keep=keep)
            yield LineOutput(photo, classes, wanted, lines, wanted.threshold or model.info.threshold)


def predict_source(
    model: Model | BoundaryModel | ObjectModel,
    encoders: Encoders,
    wanted: Wanted,
    source: Source,
    *,
    table: bool,
) -> Prediction:
    """A bad image gives its error, so that it costs no other."""
    try:
        with predicted(model, encoders, Photo(source.path, source.digest), wanted, keep=False) as output:
            files = []
            if wanted.format != "coco":
                name = source.stem + FORMS[wanted.format]
                files = [(folder + name, _as_bytes(content)) for folder, content in output.files()]
            rows = list(_rows(source.name, output)) if table else []
            return Prediction(source.name, files, rows, output.listing())
    except InputError as error:
        cause = str(error)
    except OSError as error:
        if is_disk_full(error):
            raise
        cause = f"The file cannot be read ({error.strerror}). Check it and try again."
    except MemoryError:
        cause = NO_MEMORY
    return Prediction(source.name, error=cause)


def _rows(name: str, output: Output) -> Iterator[Row]:
    width, height = output.photo.size
    for label, (area, regions, sureness) in output.measures():
        yield name, width, height, label, area, round(area / (width * height), 6), regions, sureness, None


def _as_bytes(content: Content) -> bytes:
    text = json.dumps(content) if isinstance(content, dict) else content
    return text.encode() if isinstance(text, str) else text
