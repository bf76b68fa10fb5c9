"""The files that go into a batch of predictions, and those that come out. Nothing here needs torch."""

import tempfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from shutil import copyfileobj

from twoclicks_core.errors import InputError
from twoclicks_core.formats.sinks import Sink
from twoclicks_core.formats.voc import encode_classes
from twoclicks_core.images import pages
from twoclicks_core.spreadsheets import Row, write_table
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
    error: str | None = None
    """Why it has neither."""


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
    classes: Collection[str],
    sink: Sink,
    progress: Progress,
    *,
    table: bool,
) -> Tally:
    """Writes each image's files as they come, and with `table` the CSV."""

    def write_files() -> Iterator[Row]:
        for prediction in predictions:
            if prediction.error:
                tally.skipped.append(f"{prediction.name}: {prediction.error}")
                progress.log(tally.skipped[-1])
                yield prediction.name, *[None] * (len(_COLUMNS) - 2), prediction.error
                continue
            for path, content in prediction.files:
                sink.put(path, content)
            tally.images += 1
            yield from prediction.rows

    tally = Tally()
    if classes:
        sink.put("classes.txt", encode_classes(classes))
    # A zip takes one file at a time, so the table waits on disk.
    with tempfile.TemporaryFile() as rows:
        write_table(rows, chain([_COLUMNS], write_files()))
        if table:
            rows.seek(0)
            with sink.open(TABLE) as file:
                copyfileobj(rows, file)
    return tally
