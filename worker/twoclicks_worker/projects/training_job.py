"""Trains a model on a project's labels, scores it on the held-out images, and stores it."""

import time
import uuid
from dataclasses import replace

import numpy as np
from sqlalchemy import select, update
from sqlalchemy.orm import Session

from twoclicks_core import tables
from twoclicks_core.batch_writes import write_in_batches
from twoclicks_core.examples import Example
from twoclicks_core.label_store import active_classes, class_parents, iter_labelled
from twoclicks_core.labels import Labels
from twoclicks_core.recipes import choose_recipe
from twoclicks_core.selection import NOT_HELD_BACK, in_project
from twoclicks_worker.context import Context, RunningJob
from twoclicks_worker.pipeline.model import Model
from twoclicks_worker.pipeline.tasks import train
from twoclicks_worker.projects.holdout import MIN_LABELLED, choose_held_out
from twoclicks_worker.projects.job_progress import JobProgress
from twoclicks_worker.projects.leftovers import checkpoint_file, remove_leftovers
from twoclicks_worker.projects.model_scores import score_model
from twoclicks_worker.projects.toolkit import example_of, make_encoders

CURVE_POINTS = 60
MOST_UNLABELLED = 1000


def run_training(context: Context, job: RunningJob) -> None:
    started = time.monotonic()
    recipe = choose_recipe(**job.options)
    progress = JobProgress(job, recipe.task)
    encoders = make_encoders(context, progress)
    context.announce(device=encoders.networks.device)
    with context.database.read() as session:
        classes = {row.id: row.name for row in active_classes(session, job.project_id)}
        recipe = replace(recipe, parents=class_parents(session, job.project_id))
        examples, held_before = {}, set()
        for image, labels in iter_labelled(session, job.project_id):
            examples[image.id] = example_of(context, image, labels)
            if image.held_out:
                held_before.add(image.id)
        unlabelled = _unlabelled(context, session, job.project_id) if recipe.finds_boundaries else []
    held = choose_held_out(examples, held_before)
    for is_held, changed in (True, held - held_before), (False, held_before - held):
        change = update(tables.Image).values(held_out=is_held)
        write_in_batches(context.database, change, tables.Image.id, changed)

    taught = [examples[key] for key in examples if key not in held] + unlabelled
    checkpoint = checkpoint_file(context, job.id)
    trained = train(encoders, taught, classes, recipe, progress, checkpoint=checkpoint)
    model = trained.model
    scores = score_model(encoders, model, {key: examples[key] for key in sorted(held)}, progress)
    report = {
        "images": trained.images,
        "seconds": round(time.monotonic() - started, 1),
        "curves": {phase: _curve(losses) for phase, losses in trained.losses.items() if losses},
        "scores": scores,
        "note": None if scores else _why_no_score(recipe.task, bool(held)),
    }
    if not isinstance(model, Model):
        report["threshold"] = model.info.threshold
    key = f"models/{uuid.uuid4().hex}.safetensors"
    context.blobs.put(key, model.to_bytes())

    def finish(session: Session) -> None:
        row = tables.Model(
            project_id=job.project_id,
            job_id=job.id,
            task=recipe.task,
            method=recipe.method.name,
            preset=recipe.preset,
            dense_crf=recipe.dense_crf,
            detector=recipe.detector,
            blob_key=key,
            classes=[{"id": class_id, "name": name} for class_id, name in model.info.classes.items()],
            report=report,
        )
        session.add(row)
        session.flush()
        job.finish(session, row.id)

    job.commit(finish)
    remove_leftovers(context)


def _unlabelled(context: Context, session: Session, project_id: int) -> list[Example]:
    """Some of them, from all over the project."""
    image = tables.Image
    query = select(image).where(
        in_project(project_id), NOT_HELD_BACK, ~image.labelled, image.prepare_error.is_(None)
    )
    chosen = session.scalars(query.order_by(image.digest).limit(MOST_UNLABELLED))
    return [example_of(context, row, Labels()) for row in chosen]


def _why_no_score(task: str, any_held: bool) -> str:
    if any_held and task != "edges":
        return "There is no score, as no held-out image has labels that this model can be measured against."
    needed = "have people's boundaries" if task == "edges" else "are labelled and done"
    return f"There is no score until {MIN_LABELLED} images {needed}, as a tenth must be held out."


def _curve(losses: list[float]) -> list[tuple[int, float]]:
    """(step, mean loss since the point before)"""
    parts = np.array_split(np.arange(len(losses)), min(CURVE_POINTS, len(losses)))
    return [(int(steps[-1]) + 1, round(float(np.take(losses, steps).mean()), 4)) for steps in parts]
