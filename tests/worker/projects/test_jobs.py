"""What jobs store, keep and leave behind, with stand-ins for the learning."""

from types import SimpleNamespace

import numpy as np
import pytest
from sqlalchemy import event, func, select

from twoclicks_core import batch_writes, job_parts, jobs, tables
from twoclicks_core.blobs import atomic_write
from twoclicks_core.label_store import save_labels
from twoclicks_core.labels import Labels
from twoclicks_core.masks import Mask, Rle
from twoclicks_core.outages import write_patiently
from twoclicks_core.pseudo_labels import current_run
from twoclicks_worker import sharing
from twoclicks_worker.context import RunningJob
from twoclicks_worker.job_process import perform
from twoclicks_worker.pipeline.phases import CLASSIFYING, LABELLING, PREPARING, REFINING
from twoclicks_worker.pipeline.pseudo_labels import PseudoLabel
from twoclicks_worker.projects import pseudo_label_job, training_job
from twoclicks_worker.projects.job_progress import JobProgress
from twoclicks_worker.projects.leftovers import remove_leftovers

INDICES = np.array([[0, 2, 2, 0], [0, 0, 0, 0]], np.uint16)


class KilledError(Exception):
    pass


def claim(context, job_id=None):
    """An attempt at this job, or at a new one."""
    with context.database.write() as session:
        if job_id is None:
            session.add(job := tables.Job(project_id=1))
            session.flush()
            job_id = job.id
        return jobs.claim(session, job_id)


def end(context, attempt, how):
    with context.database.write() as session:
        if how == "cancelled":
            jobs.cancel(session, attempt.job_id)
        elif how == "failed":
            attempt.fail(session, "It broke.")
        else:
            attempt.requeue(session)


def stored(context):
    """The job whose pseudo-labels are read, the images' easiness, and the rows of all runs."""
    with context.database.read() as session:
        return (
            current_run(session, 1).job_id,
            set(session.scalars(select(tables.Image.easiness))),
            session.scalar(select(func.count()).select_from(tables.PseudoLabel)),
        )


@pytest.fixture
def label(context, monkeypatch):
    def run(attempt, easiness, before_the_last=lambda: None):
        def add_rows(database, change, **options):
            if change.func is pseudo_label_job._add_rows:
                if len(change.args[1]) < pseudo_label_job.ROWS_A_WRITE:
                    before_the_last()
                # As if the acknowledgement was lost.
                write_patiently(database, change, **options)
            return write_patiently(database, change, **options)

        made = PseudoLabel(INDICES, 0 * INDICES, INDICES == 0, easiness)
        monkeypatch.setattr(pseudo_label_job, "write_patiently", add_rows)
        monkeypatch.setattr(pseudo_label_job, "train_completer", lambda *_, **__: None)
        monkeypatch.setattr(pseudo_label_job, "label_example", lambda *_: made)
        pseudo_label_job.run_pseudo_labels(context, RunningJob(context.database, attempt))

    return run


def die(*_):
    raise KilledError


def test_pseudo_labels_are_stored_as_they_come_and_replace_the_earlier_ones_at_the_end(context, label):
    label(claim(context), 0.25)
    meanwhile = []
    label(claim(context), 0.5, lambda: (remove_leftovers(context), meanwhile.append(stored(context))))
    assert meanwhile == [(1, {0.25}, 25 + pseudo_label_job.ROWS_A_WRITE)]
    assert stored(context) == (2, {0.5}, 25)
    with context.database.read() as session:
        assert session.get_one(tables.Job, 2).state == "done"
        [mask] = session.get_one(tables.PseudoLabel, (2, 7)).masks
    assert mask["class_id"] == 3
    assert (Mask.from_rle(Rle(**mask["rle"])).to_array() == (INDICES == 2)).all()


def test_a_helper_labels_the_images_as_they_were_when_the_job_began(context, monkeypatch):
    results = sharing._Owner.results

    def by_tag(_encoders, example, *_):
        return PseudoLabel(INDICES, 0 * INDICES, INDICES == 0, example.labels.tags[0] / 10)

    def help_first(*arguments):
        with context.database.write() as session:
            save_labels(session, session.get_one(tables.Image, 1), Labels(tags=[3]), user_id=None)
            helper = job_parts.join(session, "other")
        perform(context, "twoclicks_worker.tasks", helper)
        monkeypatch.setattr(pseudo_label_job, "label_example", die)
        return results(*arguments)

    monkeypatch.setattr(sharing._Owner, "results", help_first)
    monkeypatch.setattr(pseudo_label_job, "train_completer", lambda *_, **__: None)
    monkeypatch.setattr(pseudo_label_job, "label_example", by_tag)
    pseudo_label_job.run_pseudo_labels(context, RunningJob(context.database, claim(context)))
    with context.database.read() as session:
        easiness = session.scalars(select(tables.Image.easiness).order_by(tables.Image.id)).all()
    assert easiness == [0.2, 0.3] * 12 + [0.2]


@pytest.mark.parametrize("how", ["failed", "cancelled", "requeued"])
def test_an_attempt_that_has_lost_its_job_leaves_the_earlier_pseudo_labels(context, label, how):
    label(claim(context), 0.25)
    attempt = claim(context)
    with pytest.raises(jobs.JobLostError):
        label(attempt, 0.5, lambda: end(context, attempt, how))
    remove_leftovers(context)
    assert stored(context)[:2] == (1, {0.25})
    if how == "requeued":
        label(claim(context, attempt.job_id), 0.75)
    assert stored(context) == ((2, {0.75}, 25) if how == "requeued" else (1, {0.25}, 25))


def test_a_stale_attempt_that_starts_late_cannot_have_the_real_run_removed(context, label):
    end(context, stale := claim(context), "requeued")

    def start_late():
        with pytest.raises(jobs.JobLostError):
            pseudo_label_job.run_pseudo_labels(context, RunningJob(context.database, stale))
        remove_leftovers(context)

    label(claim(context, stale.job_id), 0.5, start_late)
    assert stored(context) == (1, {0.5}, 25)


def test_easiness_follows_a_run_whose_job_was_cancelled_at_the_last_moment(context, label, monkeypatch):
    attempt = claim(context)
    monkeypatch.setattr(pseudo_label_job, "copy_easiness", lambda *_: end(context, attempt, "cancelled"))
    with pytest.raises(jobs.JobLostError):
        label(attempt, 0.5)
    remove_leftovers(context)
    assert stored(context) == (1, {0.5}, 25)


def test_replacing_pseudo_labels_changes_few_rows_in_each_write(context, label, monkeypatch):
    label(claim(context), 0.25)
    monkeypatch.setattr(batch_writes, "ROWS_A_WRITE", 10)
    monkeypatch.setattr(pseudo_label_job, "ROWS_A_WRITE", 10)
    changes = []

    @event.listens_for(context.database.engine, "begin")
    def begin(connection):
        connection.info["before"] = connection.connection.total_changes

    @event.listens_for(context.database.engine, "commit")
    def commit(connection):
        changes.append(connection.connection.total_changes - connection.info["before"])

    label(claim(context), 0.5)
    assert (stored(context), max(changes)) == ((2, {0.5}, 25), 10)


@pytest.mark.parametrize("how", ["failed", "cancelled"])
def test_a_checkpoint_outlives_a_kill_but_not_its_job(context, monkeypatch, how):
    found = []

    def stand_in(*_, checkpoint):
        found.append(checkpoint.exists())
        with atomic_write(checkpoint) as file:
            file.write(b"weights")
        die()

    monkeypatch.setattr(training_job, "train", stand_in)
    attempt = claim(context)
    for ending in "requeued", how:
        with pytest.raises(KilledError):
            training_job.run_training(context, RunningJob(context.database, attempt))
        end(context, attempt, ending)
        remove_leftovers(context)
        attempt = claim(context, attempt.job_id)
    assert found == [False, True]
    assert not list((context.settings.data / "checkpoints").iterdir())


def test_the_bar_moves_on_through_any_order_of_phases():
    bar = []
    progress = JobProgress(SimpleNamespace(report=lambda _, reached, left: bar.append(reached), log=print))
    for phase in PREPARING, CLASSIFYING, REFINING, LABELLING, PREPARING, PREPARING, CLASSIFYING:
        before = max(bar, default=0)
        for _ in progress.track(phase, range(4), 4):
            progress.report("Downloading", 1, 2)
        assert before < bar[-1] < 1
    assert bar == sorted(bar)
