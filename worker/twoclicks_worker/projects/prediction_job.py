"""Predicts a project's images, or uploaded ones, into a zip."""

import base64
import time
from collections.abc import Iterator
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, override

from sqlalchemy import select
from sqlalchemy.orm import Session

from twoclicks_core import tables
from twoclicks_core.batch_uploads import BatchUpload
from twoclicks_core.blobs import Blob, image_key
from twoclicks_core.errors import InputError
from twoclicks_core.formats.folders import walk
from twoclicks_core.formats.zip_writing import UniqueStems
from twoclicks_core.images import SUFFIXES
from twoclicks_core.model_files import check_model_file
from twoclicks_core.outages import patiently, read_patiently
from twoclicks_core.selection import chosen_images
from twoclicks_worker.context import Context, RunningJob
from twoclicks_worker.pipeline.prediction_files import PREDICTING, Prediction, with_pages, write_predictions
from twoclicks_worker.projects.class_colors import class_colors
from twoclicks_worker.projects.job_files import SKIPPED_LISTED, result_zip
from twoclicks_worker.projects.leftovers import work_folder
from twoclicks_worker.projects.toolkit import make_encoders
from twoclicks_worker.sharing import Json, Setting, Work, spread
from twoclicks_worker.vision.progress import Progress

Item = tuple[str, str, str]
"""An image's name, the stem of its results, and its digest or else its path in the upload."""


def run_predictions(context: Context, job: RunningJob) -> None:
    if upload_id := job.options.get("upload_id"):
        job.report("Reading the files", 0)
        root = patiently(partial(_unpacked, context, job.id, job.project_id, upload_id))
        _predict(context, job, list(_uploaded(root)))
        BatchUpload(context.blobs, job.project_id, upload_id).discard()
    else:
        _predict(context, job, read_patiently(context.database, partial(_stored, job)))


def prepare_predicting(setting: Setting) -> Work:
    # Only now, so that helpers need not wait while the job's own process imports torch.
    from twoclicks_worker.pipeline.outputs import Wanted
    from twoclicks_worker.pipeline.predicting import NO_MEMORY, Source, predict_source
    from twoclicks_worker.pipeline.tasks import load_model

    context, brief = setting.context, setting.brief
    encoders = make_encoders(context, setting.progress)
    context.announce(device=encoders.networks.device)
    model = load_model(context.blobs.file(brief["model_key"]), encoders.networks.device)
    wanted = Wanted(brief["format"], brief["threshold"], colors=dict(brief["colors"]))
    upload_id = brief.get("upload_id")
    root = _unpacked(context, setting.job_id, brief["project_id"], upload_id) if upload_id else None

    def predict(item: Item) -> Json:
        name, stem, place = item
        if root:
            source = Source(name, stem, root / place)
        else:
            source = Source(name, stem, Blob(context.blobs, image_key(place)), place)
        made = predict_source(model, encoders, wanted, source, table=True)
        if made.error == NO_MEMORY and setting.helping:
            raise MemoryError  # The job's own machine may have more.
        files = [(path, base64.b64encode(content).decode()) for path, content in made.files]
        return name, files, made.rows, made.listing, made.error

    return predict


def _predict(context: Context, job: RunningJob, items: list[Item]) -> None:
    if not items:
        raise InputError("There is no image to predict. Give files that end in .jpg, .png, .tif or the like.")
    model_id, progress = job.options["model_id"], _Progress(job)
    model = read_patiently(context.database, lambda session: session.get_one(tables.Model, model_id))
    header = patiently(lambda: check_model_file(context.blobs.file(model.blob_key)))
    colors = list(patiently(partial(class_colors, context, model_id)).items())
    brief = job.options | {"project_id": job.project_id, "model_key": model.blob_key, "colors": colors}
    predictions = (
        Prediction(name, [(path, base64.b64decode(content)) for path, content in files], *rest)
        for name, files, *rest in spread(context, job, progress, PREDICTING, prepare_predicting, brief, items)
    )
    result: dict[str, Any] = {}
    with result_zip(context, job, f"predictions-{job.id}.zip", result) as sink:
        format, threshold = job.options["format"], job.options["threshold"]
        tally = write_predictions(predictions, header, format, threshold, sink, progress, table=True)
        if not tally.images:
            raise InputError(f"No image could be read. {tally.skipped[0]}")
        result.update(
            images=tally.images, skipped=tally.skipped[:SKIPPED_LISTED], skipped_count=len(tally.skipped)
        )


def _stored(job: RunningJob, session: Session) -> list[Item]:
    image, stems = tables.Image, UniqueStems()
    chosen = chosen_images(job.project_id, job.options["states"], job.options["splits"])
    query = select(image.id, image.name, image.digest).where(chosen).order_by(image.sort_key, image.id)
    return [(name, stems.claim(name, image_id), digest) for image_id, name, digest in session.execute(query)]


@lru_cache(1)
def _unpacked(context: Context, job_id: int, project_id: int, upload_id: str) -> Path:
    """Once in a process, as it may have to fetch the whole upload."""
    return BatchUpload(context.blobs, project_id, upload_id).unpacked(work_folder(context, job_id))


def _uploaded(root: Path) -> Iterator[Item]:
    stems = UniqueStems()
    files = ((path.relative_to(root).as_posix(), path) for path in walk(root, SUFFIXES))
    for number, (name, path) in enumerate(with_pages(files), 1):
        yield name, stems.claim(name, number), path.relative_to(root).as_posix()


class _Progress(Progress):
    def __init__(self, job: RunningJob) -> None:
        self._job = job
        self._started_at = time.monotonic()

    @override
    def report(self, phase: str, done: float, total: float) -> None:
        if phase != PREDICTING or not done:
            self._started_at = time.monotonic()
            self._job.report(phase, 0)
        else:
            pace = (time.monotonic() - self._started_at) / done
            self._job.report(phase, done / total, pace * (total - done))

    @override
    def log(self, text: str) -> None:
        self._job.log(text)
