"""Makes a pseudo-label for each labelled image. None is seen until all are stored."""

import uuid
from collections.abc import Sequence
from functools import partial
from itertools import batched
from typing import Any

from sqlalchemy import func, insert, select
from sqlalchemy.orm import Session

from twoclicks_core import tables
from twoclicks_core.examples import Example
from twoclicks_core.label_store import active_classes, iter_labelled, merges, read_labels
from twoclicks_core.masks import Mask, split_indices
from twoclicks_core.outages import patiently, read_patiently, write_patiently
from twoclicks_core.pseudo_labels import ClassMask, copy_easiness
from twoclicks_core.recipes import Recipe, choose_recipe
from twoclicks_worker.context import Context, RunningJob
from twoclicks_worker.pipeline.phases import LABELLING
from twoclicks_worker.pipeline.pseudo_labels import (
    PseudoLabel,
    label_example,
    train_completer,
    usable_examples,
)
from twoclicks_worker.projects.job_progress import JobProgress
from twoclicks_worker.projects.leftovers import checkpoint_file, remove_leftovers
from twoclicks_worker.projects.toolkit import example_of, make_encoders
from twoclicks_worker.sharing import Json, Setting, Work, spread

ROWS_A_WRITE = 20

Row = dict[str, Any]


def run_pseudo_labels(context: Context, job: RunningJob) -> None:
    make_pseudo_labels(context, job, choose_recipe(**job.options), ends_job=True)


def make_pseudo_labels(context: Context, job: RunningJob, recipe: Recipe, *, ends_job: bool) -> None:
    progress = JobProgress(job)
    run = write_patiently(context.database, partial(_start_run, job, recipe))
    brief, revision_ids = _plan(context, job, recipe, progress)
    rows = spread(context, job, progress, LABELLING, prepare_labelling, brief, revision_ids)
    for batch in batched(rows, ROWS_A_WRITE, strict=False):
        write_patiently(context.database, partial(_add_rows, run.id, batch), shared=True)
    progress.log(f"Images with a pseudo-label: {len(revision_ids)}.")
    write_patiently(context.database, partial(_finish_run, job, run.id))
    patiently(partial(copy_easiness, context.database, job.project_id))
    if ends_job:
        job.commit(lambda session: job.finish(session, None))
    remove_leftovers(context)


def prepare_labelling(setting: Setting) -> Work:
    context, brief = setting.context, setting.brief
    encoders = make_encoders(context, setting.progress)
    context.announce(device=encoders.networks.device)
    method, class_ids, merged = (
        choose_recipe(method=brief["method"]).method,
        brief["class_ids"],
        dict(brief["merges"]),
    )
    completer = None
    if key := brief["completer"]:
        from twoclicks_worker.pipeline.completion import Completer

        completer = Completer.load(context.blobs.file(key), encoders, method)

    def label(revision_id: int) -> Row:
        """A revision never changes, so every worker sees the labels as they were when the job began."""
        with context.database.read() as session:
            entry = session.get_one(tables.LabelRevision, revision_id)
            image = session.get_one(tables.Image, entry.image_id)
        [example] = usable_examples([example_of(context, image, read_labels(entry, merged))], method)
        return _row(image.id, label_example(encoders, example, class_ids, method, completer), class_ids)

    return label


def _start_run(job: RunningJob, recipe: Recipe, session: Session) -> tables.PseudoRun:
    """Not in a shared write: it must wait for saves in flight, which may commit out of their ids' order."""
    # A stale attempt's run would pass for the job's newest, and have the real one removed.
    job.attempt.update(session, seconds_left=None)
    run = tables.PseudoRun(
        project_id=job.project_id,
        job_id=job.id,
        method=recipe.method.name,
        preset=recipe.preset,
        revision_id=session.scalar(select(func.max(tables.LabelRevision.id))) or 0,
    )
    session.add(run)
    return run


def _finish_run(job: RunningJob, run_id: int, session: Session) -> None:
    """Puts it in the place of the project's earlier ones."""
    job.attempt.update(session, seconds_left=None)
    session.get_one(tables.PseudoRun, run_id).finished_at = tables.now()


def _plan(
    context: Context, job: RunningJob, recipe: Recipe, progress: JobProgress
) -> tuple[Json, list[Json]]:
    """The workers' brief and the revisions to label. If the labels need a model, this trains it."""

    def read(session: Session) -> tuple[dict[int, str], dict[int, int], list[tuple[int | None, Example]]]:
        classes = {row.id: row.name for row in active_classes(session, job.project_id)}
        labelled = [
            (image.latest_revision_id, example_of(context, image, labels))
            for image, labels in iter_labelled(session, job.project_id)
        ]
        return classes, merges(session, job.project_id), labelled

    classes, merged, labelled = read_patiently(context.database, read)
    revision_ids = {example.digest: revision_id for revision_id, example in labelled}
    usable = usable_examples([example for _, example in labelled], recipe.method)
    encoders, checkpoint = make_encoders(context, progress), checkpoint_file(context, job.id)
    key = None
    if completer := train_completer(encoders, usable, classes, recipe, progress, checkpoint=checkpoint):
        key = f"scratch/{job.id}/{uuid.uuid4().hex}.safetensors"
        patiently(partial(context.blobs.put, key, completer.to_bytes()))
    brief = {
        "method": recipe.method.name,
        "class_ids": list(classes),
        "merges": list(merged.items()),
        "completer": key,
    }
    return brief, [revision_ids[example.digest] for example in usable]


def _add_rows(run_id: int, rows: Sequence[Row], session: Session) -> None:
    # They are there already if only the acknowledgement was lost.
    if session.get(tables.PseudoLabel, (run_id, rows[0]["image_id"])) is None:
        session.execute(insert(tables.PseudoLabel), [row | {"run_id": run_id} for row in rows])


def _row(image_id: int, label: PseudoLabel, class_ids: Sequence[int]) -> Row:
    return {
        "image_id": image_id,
        "easiness": float(label.easiness),
        "masks": [
            ClassMask(class_id=class_ids[index - 1], rle=mask.to_rle()).model_dump(mode="json")
            for index, mask in split_indices(label.indices)
        ],
        "objects": [mask.to_rle().model_dump(mode="json") for _, mask in split_indices(label.instances)],
        "unsure": Mask.from_array(label.unsure).to_rle().model_dump(mode="json"),
    }
