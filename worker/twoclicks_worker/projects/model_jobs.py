"""The jobs that take in an uploaded model, and that export one as ONNX."""

import uuid
from contextlib import suppress
from typing import Any

from sqlalchemy.orm import Session

from twoclicks_core import tables
from twoclicks_core.errors import InputError
from twoclicks_core.label_store import project_classes
from twoclicks_core.names import MAX_CLASSES, as_name, fold
from twoclicks_worker.context import Context, RunningJob
from twoclicks_worker.pipeline.model import ModelInfo
from twoclicks_worker.projects.foreign_models import ForeignModel
from twoclicks_worker.projects.import_classes import ClassMap
from twoclicks_worker.projects.job_files import result_file
from twoclicks_worker.vision.progress import Progress

_UNSCORED = "The model was uploaded, so it has no score on this project's images."


class _ClassesChangedError(Exception):
    pass


class _Steps(Progress):
    def __init__(self, job: RunningJob) -> None:
        self._job = job

    def report(self, phase: str, done: float, total: float) -> None:
        self._job.report(phase, done / total)


def run_model_upload(context: Context, job: RunningJob) -> None:
    job.report("Checking the model", 0)
    model = ForeignModel(context.blobs.file(job.options["upload"]))
    report: dict[str, Any] = {"images": None, "seconds": None, "curves": {}, "scores": [], "note": _UNSCORED}
    if not isinstance(model.info, ModelInfo):
        report["threshold"] = model.info.threshold
    while True:
        with suppress(_ClassesChangedError):
            return _add_model(context, job, model, report)


def _add_model(context: Context, job: RunningJob, model: ForeignModel, report: dict[str, Any]) -> None:
    # The file holds its classes' ids, and is stored outside any transaction. An id is never used twice,
    # so new classes are made and removed again, which keeps their ids free until the job is done.
    with context.database.write() as session:
        job.attempt.update(session, progress=0.9)
        had = _states(session, job.project_id)
        classes, notes = _match_classes(session, job.project_id, model)
        rows = project_classes(session, job.project_id)
        new = [row for row in rows if row.id not in had]
        parts = [row for row in rows if row.part_of_id and (row in new or had[row.id][1] != row.part_of_id)]
        parents = {row.id: row.part_of_id for row in parts}
        for row in parts:
            row.part_of_id = None
        session.flush()
        for row in new:
            session.delete(row)
    columns = model.store(context.blobs, f"models/{uuid.uuid4().hex}.safetensors", classes)

    def finish(session: Session) -> None:
        if (new or parents) and _states(session, job.project_id) != had:
            raise _ClassesChangedError
        for one in new:
            session.add(
                tables.LabelClass(id=one.id, project_id=job.project_id, name=one.name, color=one.color)
            )
        session.flush()
        for part, whole in parents.items():
            session.get_one(tables.LabelClass, part).part_of_id = whole
        session.add(row := tables.Model(project_id=job.project_id, job_id=job.id, report=report, **columns))
        session.flush()
        job.finish(session, row.id, {"notes": notes})

    job.commit(finish)


def _states(session: Session, project_id: int) -> dict[int, tuple[str, int | None]]:
    return {row.id: (row.name, row.part_of_id) for row in project_classes(session, project_id)}


def run_onnx(context: Context, job: RunningJob) -> None:
    from twoclicks_worker.pipeline.onnx_export import write_onnx

    with context.database.read() as session:
        key = session.get_one(tables.Model, job.options["model_id"]).blob_key
    result: dict[str, Any] = {}
    with result_file(context, job, job.options["name"], result) as file:
        result["notes"] = write_onnx(context.blobs.file(key), file, context.settings, _Steps(job))


def _match_classes(
    session: Session, project_id: int, model: ForeignModel
) -> tuple[dict[int, str], list[str]]:
    """The project's name by id for each of the model's classes, adding those that it lacks, and notes."""
    names = [*map(as_name, model.classes.values())]
    places = {class_id: place for place, class_id in enumerate(model.classes, 1)}
    parents = {places[part]: places[whole] for part, whole in model.parents.items()}
    had = project_classes(session, project_id)
    were_whole = [row for row in had if not row.part_of_id]
    try:
        ClassMap(dict(enumerate(names, 1)), had, {}, parents).create(session, project_id)
    except InputError:
        raise InputError(f"A project holds at most {MAX_CLASSES} classes. Upload it to a new one.") from None
    rows = project_classes(session, project_id)
    # Each index needs a class of its own, so a merged one stands for itself, as in a model from before then.
    by_name = {fold(row.name): row for row in sorted(rows, key=lambda row: row.merged_into_id is None)}
    matched: dict[int, str] = {}
    for name in names:
        if (row := by_name[fold(name)]).id in matched:
            raise InputError(f"The model has two classes named {name}. Rename one, and train it again.")
        matched[row.id] = row.name
    notes = {
        "Added these classes": [row.name for row in rows[len(had) :]],
        "These classes became parts, as in the model": [row.name for row in were_whole if row.part_of_id],
        "The model also predicts these archived classes": [
            row.name for row in rows if row.id in matched and row.archived and not row.merged_into_id
        ],
    }
    return matched, [f"{text}: {', '.join(some)}." for text, some in notes.items() if some]
