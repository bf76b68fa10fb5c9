"""Writes people's labels, pseudo-labels or a model's predictions as a data set, one image at a time."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from sqlalchemy import func, select

from twoclicks_core import tables
from twoclicks_core.class_numbering import exported_classes, exported_parents
from twoclicks_core.corrected_labels import class_masks, iter_corrected
from twoclicks_core.errors import InputError
from twoclicks_core.examples import Example, Verdict
from twoclicks_core.formats.datasets import write_dataset
from twoclicks_core.label_store import ROWS_AT_ONCE, merges, read_labels
from twoclicks_core.labels import Box, Labels, TrueMask, naming
from twoclicks_core.recipes import choose_recipe
from twoclicks_core.selection import chosen_images
from twoclicks_core.tables import Image, LabelRevision
from twoclicks_worker.context import Context, RunningJob
from twoclicks_worker.projects.job_files import result_zip
from twoclicks_worker.projects.job_progress import JobProgress
from twoclicks_worker.projects.job_steps import track
from twoclicks_worker.projects.toolkit import example_of, make_encoders

if TYPE_CHECKING:
    from twoclicks_worker.vision.objects.records import Found

_AFTER_REFRESH = 0.9
"""Where the bar stands once the pseudo-labels are made."""
_UNLABELLED = "Left out, as they have no labels"
_UNMADE = "Left out, as they have no pseudo-label"
_UNFINISHED = "Not marked as done, so objects may lack masks"
_UNIONS = "Their parts are not grouped into objects, as those have no class"
_STALE = "Their labels changed after the pseudo-labels were made"


def run_export(context: Context, job: RunningJob) -> None:
    options = job.options
    if options["refresh"]:
        from twoclicks_worker.projects.pseudo_label_job import make_pseudo_labels

        make_pseudo_labels(context, job, choose_recipe(), ends_job=False)
    export = _Export(context, job)
    result: dict[str, Any] = {}
    name = f"{options['source'].replace('_', '-')}-{job.project_id}-{options['format']}.zip"
    with result_zip(context, job, name, result) as sink:
        notes = write_dataset(
            options["format"],
            export.classes,
            export.examples(),
            sink,
            images=options["images"],
            parents=export.parents,
        )
        own = [f"{text}: {count} of the chosen images." for text, count in export.notes.items() if count]
        if not export.written:
            raise InputError(
                f"There is nothing to export. {' '.join(own)} Choose other images, or label some."
            )
        result.update(images=export.written, notes=own + notes)


class _Export:
    def __init__(self, context: Context, job: RunningJob) -> None:
        self._context, self._job = context, job
        self._chosen = chosen_images(job.project_id, job.options["states"], job.options["splits"])
        with context.database.read() as session:
            self._total = session.execute(select(func.count(Image.id)).where(self._chosen)).scalar_one()
            self._merged = merges(session, job.project_id)
            self.classes = exported_classes(session, job.project_id)
            self.parents = exported_parents(session, job.project_id)
        self.notes: Counter[str] = Counter()
        self.written = 0

    def examples(self) -> Iterator[Example]:
        options = self._job.options
        source = {
            "labels": self._labels,
            "pseudo_labels": self._pseudo_labels,
            "predictions": self._predictions,
        }
        start = _AFTER_REFRESH if options["refresh"] else 0
        for example in track(self._job, "Writing", source[options["source"]](), start, 1, self._total):
            if not example.labels.class_ids <= self.classes.keys():
                raise InputError("The project's classes changed as the export began. Start it again.")
            self.written += 1
            yield example

    def _labels(self) -> Iterator[Example]:
        # Most formats cannot tell an unlabelled image from "nothing here", so those must be asked for.
        takes_all = bool(self._job.options["states"])
        query = select(Image, LabelRevision).outerjoin(
            LabelRevision, LabelRevision.id == Image.latest_revision_id
        )
        query = query.where(self._chosen).order_by(Image.id).execution_options(yield_per=ROWS_AT_ONCE)
        with self._context.database.read() as session:
            for image, entry in session.execute(query):
                if image.labelled or takes_all:
                    labels = read_labels(entry, self._merged) if entry else Labels()
                    yield example_of(self._context, image, labels)
                else:
                    self.notes[_UNLABELLED] += 1

    def _pseudo_labels(self) -> Iterator[Example]:
        with self._context.database.read() as session:
            for one in iter_corrected(session, self._job.project_id, self._chosen, list(self.classes)):
                self.notes[_STALE] += one.stale
                self.notes[_UNFINISHED] += one.image.awaiting_done
                yield example_of(self._context, one.image, one.as_labels())
        self.notes[_UNMADE] = max(self._total - self.written, 0)

    def _predictions(self) -> Iterator[Example]:
        # The other sources are spared the seconds that importing torch takes.
        from twoclicks_worker.pipeline.labelling import photo_of
        from twoclicks_worker.pipeline.model import Model
        from twoclicks_worker.pipeline.tasks import finds_objects, load_model

        context = self._context
        encoders = make_encoders(context, JobProgress(self._job))
        context.announce(device=encoders.networks.device)
        # Read at once, as a transaction that stayed open for hours would let the database's log grow.
        with context.database.read() as session:
            row = session.get_one(tables.Model, self._job.options["model_id"])
            images = session.scalars(select(Image).where(self._chosen).order_by(Image.id)).all()
        model = load_model(context.blobs.file(row.blob_key), encoders.networks.device)
        class_ids = [self._merged.get(entry["id"], entry["id"]) for entry in row.classes]
        for image in images:
            example = example_of(context, image, Labels())
            with naming(image.name):
                photo = photo_of(example)
                if finds_objects(model):
                    found = model.predict(encoders, photo, least=model.info.threshold, keep=False)
                    self.notes[_UNIONS] += any(not one.index for one in found)
                    example = _with_objects(example, found, class_ids)
                else:
                    assert isinstance(model, Model)
                    indices, _ = model.predict_with_sureness(encoders, photo, keep=False)
                    example = replace(
                        example, labels=Labels(masks=class_masks(indices, class_ids), done=True)
                    )
            yield example


def _with_objects(example: Example, found: Sequence[Found], class_ids: Sequence[int]) -> Example:
    """A union of parts has no class, and so no place in a data set."""
    kept = {place: one for place, one in enumerate(found) if one.index}
    places: dict[int | None, int] = {old: new for new, old in enumerate(kept)}
    labels = Labels(done=True)
    for one in kept.values():
        if one.mask:
            labels.masks.append(TrueMask(class_id=class_ids[one.index - 1], rle=one.mask.to_rle()))
        else:
            labels.boxes.append(Box(class_id=class_ids[one.index - 1], box=one.box))
    verdicts = [Verdict(one.score, places.get(one.parent)) for one in kept.values()]
    return replace(example, labels=labels, verdicts=verdicts)
