"""Predicts a project's images, or uploaded ones, into a zip."""

import time
from collections.abc import Iterator
from typing import Any, override

from sqlalchemy import select

from twoclicks_core import tables
from twoclicks_core.batch_uploads import BatchUpload
from twoclicks_core.blobs import image_key
from twoclicks_core.errors import InputError
from twoclicks_core.formats.folders import walk
from twoclicks_core.formats.zip_writing import UniqueStems
from twoclicks_core.images import SUFFIXES
from twoclicks_core.selection import chosen_images
from twoclicks_worker.context import Context, RunningJob
from twoclicks_worker.pipeline.outputs import Wanted
from twoclicks_worker.pipeline.predicting import PREDICTING, Source, predict_all, with_pages
from twoclicks_worker.pipeline.tasks import load_model
from twoclicks_worker.projects.class_colors import class_colors
from twoclicks_worker.projects.job_files import SKIPPED_LISTED, result_zip
from twoclicks_worker.projects.toolkit import make_encoders
from twoclicks_worker.vision.progress import Progress


def run_predictions(context: Context, job: RunningJob) -> None:
    if upload_id := job.options.get("upload_id"):
        upload = BatchUpload(context.blobs, job.project_id, upload_id)
        job.report("Reading the files", 0)
        _predict(context, job, list(_uploaded(upload)))
        upload.discard()
    else:
        _predict(context, job, list(_stored(context, job)))


def _predict(context: Context, job: RunningJob, sources: list[Source]) -> None:
    if not sources:
        raise InputError("There is no image to predict. Give files that end in .jpg, .png, .tif or the like.")
    model_id, progress = job.options["model_id"], _Progress(job)
    encoders = make_encoders(context, progress)
    context.announce(device=encoders.networks.device)
    with context.database.read() as session:
        path = context.blobs.file(session.get_one(tables.Model, model_id).blob_key)
    model = load_model(path, encoders.networks.device)
    wanted = Wanted(job.options["format"], job.options["threshold"], colors=class_colors(context, model_id))
    result: dict[str, Any] = {}
    with result_zip(context, job, f"predictions-{job.id}.zip", result) as sink:
        tally = predict_all(model, encoders, sources, wanted, sink, progress, table=True)
        if not tally.images:
            raise InputError(f"No image could be read. {tally.skipped[0]}")
        result.update(
            images=tally.images, skipped=tally.skipped[:SKIPPED_LISTED], skipped_count=len(tally.skipped)
        )


def _stored(context: Context, job: RunningJob) -> Iterator[Source]:
    image, stems = tables.Image, UniqueStems()
    chosen = chosen_images(job.project_id, job.options["states"], job.options["splits"])
    query = select(image.id, image.name, image.digest).where(chosen).order_by(image.sort_key, image.id)
    with context.database.read() as session:
        for image_id, name, digest in session.execute(query):
            yield Source(name, stems.claim(name, image_id), context.blobs.file(image_key(digest)), digest)


def _uploaded(upload: BatchUpload) -> Iterator[Source]:
    root, stems = upload.unpacked(), UniqueStems()
    files = ((path.relative_to(root).as_posix(), path) for path in walk(root, SUFFIXES))
    for number, (name, path) in enumerate(with_pages(files), 1):
        yield Source(name, stems.claim(name, number), path)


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
