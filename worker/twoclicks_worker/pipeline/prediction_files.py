"""The files that go into a batch of predictions, and those that come out. Nothing here needs torch."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from shutil import copyfileobj
from typing import Any

from twoclicks_core.errors import InputError
from twoclicks_core.formats.sinks import Sink
from twoclicks_core.formats.voc import encode_classes
from twoclicks_core.images import pages
from twoclicks_core.model_files import ModelHeader
from twoclicks_core.recipes import OBJECT_TASKS
from twoclicks_core.reply_forms import BatchFormat
from twoclicks_core.spreadsheets import Row, write_table
from twoclicks_worker.pipeline.objects.result_files import ObjectLists
from twoclicks_worker.vision.progress import Progress

PREDICTING = "Predicting"
TABLE = "areas.csv"
_COLUMNS = "image", "width", "height", "class", "area", "share", "count", "confidence", "error"


@dataclass(frozen=True)
class Prediction:
    """Of one image."""

    name: str
    files: Sequence[tuple[str, bytes]] = ()
    """The path and content of each."""
    rows: Sequence[Row] = ()
    """For the table."""
    listing: dict[str, Any] | None = None
    """Of its objects, if the task has any."""
    error: str | None = None
    """Why it has none of these."""


@dataclass
class Tally:
    images: int = 0
    skipped: list[str] = field(default_factory=list)
    """The name and cause of each image that could not be read."""


def with_pages(files: Iterable[tuple[str, Path]]) -> Iterator[tuple[str, Path]]:
    """The name and path of each image in these files."""
    for name, path in files:
        try:
            yield from pages(name, path)
        except InputError, OSError:
            # It fails again in its turn, and is reported with the others.
            yield name, path


def write_predictions(
    predictions: Iterable[Prediction],
    model: ModelHeader,
    format: BatchFormat,
    threshold: float | None,
    sink: Sink,
    progress: Progress,
    *,
    table: bool,
) -> Tally:
    """Writes each image's files as they come, then those of all images. `table` asks for the CSV files."""

    def write_files() -> Iterator[Row]:
        for prediction in predictions:
            if prediction.error:
                tally.skipped.append(f"{prediction.name}: {prediction.error}")
                progress.log(tally.skipped[-1])
                yield prediction.name, *[None] * (len(_COLUMNS) - 2), prediction.error
                continue
            for path, content in prediction.files:
                sink.put(path, content)
            if prediction.listing:
                objects.add(prediction.name, prediction.listing)
            tally.images += 1
            yield from prediction.rows

    tally, has_objects = Tally(), model.task in OBJECT_TASKS
    # Beside a PNG of objects, it would pass their ids off as classes.
    if model.names and not has_objects:
        sink.put("classes.txt", encode_classes(model.names))
    # A zip takes one file at a time, so these wait on disk.
    with tempfile.TemporaryFile() as rows, tempfile.TemporaryFile() as spool:
        objects = ObjectLists(model, threshold, spool)
        write_table(rows, chain([_COLUMNS], write_files()))
        if format == "coco":
            objects.write_results(sink)
        if table and has_objects:
            objects.write_table(sink)
        if table:
            rows.seek(0)
            with sink.open(TABLE) as file:
                copyfileobj(rows, file)
    return tally
