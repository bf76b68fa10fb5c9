"""Keeps a project's live model up with its labels. One worker does so at a time, for as long as it lives."""

import logging
import uuid
from contextlib import suppress
from dataclasses import dataclass, replace

from sqlalchemy import ColumnElement, func, or_, select, update

from twoclicks_core.blobs import StoreError
from twoclicks_core.errors import InputError
from twoclicks_core.label_store import active_classes, current_labels, merges
from twoclicks_core.selection import NOT_HELD_BACK
from twoclicks_core.tables import Image, ImageClass, Project, Worker, now
from twoclicks_core.workers import SILENCE
from twoclicks_worker.context import Context
from twoclicks_worker.pipeline.encoders import Encoders
from twoclicks_worker.pipeline.live import fit_live, live_samples
from twoclicks_worker.pipeline.model import Model
from twoclicks_worker.projects.blame import raise_unless_fault
from twoclicks_worker.projects.toolkit import example_of
from twoclicks_worker.vision.samples import TokenSamples

MAX_IMAGES = 600
"""The live model learns from this many of the images that were labelled last."""
NEWEST_SHARE = 0.15
"""Of the training given to the image saved last, so that a correction shows at once in a large project."""

_TAGS = select(func.count()).where(
    ImageClass.image_id == Image.id, ImageClass.boxes + ImageClass.masks + ImageClass.scribbles == 0
)
# Neither tags nor boundaries give a pixel a class.
_UNPLACED = (Image.label_count > 0) & (Image.label_count == _TAGS.scalar_subquery() + Image.boundary_count)
_TEACHES = Image.labelled & Image.deleted_at.is_(None) & Image.prepare_error.is_(None) & ~_UNPLACED

logger = logging.getLogger(__name__)


def stale_projects(context: Context) -> list[int]:
    """Those whose labels have changed, and whose live model no other worker keeps."""
    newest = select(func.max(Image.latest_revision_id)).where(Image.project_id == Project.id)
    is_stale = Project.deleted_at.is_(None) & (newest.scalar_subquery() > Project.live_revision_id)
    with context.database.read() as session:
        return list(session.scalars(select(Project.id).where(is_stale, free_for(context.name))))


def free_for(worker: str) -> ColumnElement[bool]:
    others = select(Worker.name).where(Worker.name != worker, Worker.seen_at > now() - SILENCE)
    return or_(Project.live_worker.is_(None), Project.live_worker.not_in(others))


@dataclass(frozen=True)
class Lesson:
    revision_id: int
    samples: TokenSamples | None


class LiveModel:
    def __init__(self, context: Context, encoders: Encoders, project_id: int) -> None:
        self.context, self.encoders, self.project_id = context, encoders, project_id
        self.classes: dict[int, str] = {}
        self.lessons: dict[int, Lesson] = {}
        """By image id, the newest first."""
        self.model: Model | None = None
        self._merges: dict[int, int] = {}
        self._key: str | None = None
        self._retired_key: str | None = None
        """The one before stays, as a call may be about to read it."""

    def refit(self) -> bool:
        """False if another worker keeps it. After a fault it counts as seen, so as not to hold up others."""
        this, me = update(Project).where(Project.id == self.project_id), self.context.name
        # Not shared: it waits for the saves under way, which may commit out of order.
        with self.context.database.write() as session:
            taken = session.execute(
                this.where(free_for(me)).values(live_worker=me).returning(Project.live_key)
            ).first()
            if taken is None:
                return False
            # Taking the request lets another, made during this refit, be told from it.
            session.execute(this.where(Project.live_revision_id == 0).values(live_revision_id=-1))
            saved = select(func.max(Image.latest_revision_id)).where(Image.project_id == self.project_id)
            newest = session.scalar(saved) or 0
        hint = self._learn(taken.live_key)
        key, mine = self.model and self._key, this.where(Project.live_worker == me)
        with self.context.database.write(shared=True) as session:
            if not session.scalar(mine.values(live_key=key, live_hint=hint).returning(Project.id)):
                return False
            session.execute(this.where(Project.live_revision_id != 0).values(live_revision_id=newest))
        if key != taken.live_key:
            self._retire(taken.live_key)
        return True

    def _learn(self, stored_key: str | None) -> str | None:
        """Returns the hint."""
        try:
            changed = self._read_lessons()
            return self._fit() if changed or self.model is None or self._key != stored_key else None
        except Exception as error:
            self.model = None
            raise_unless_fault(self.context, error)
            logger.exception("The live model of project %d could not be fitted.", self.project_id)
            return f"The model could not learn ({error}). It tries again at the next edit."

    def _retire(self, key: str | None) -> None:
        unused, self._retired_key = self._retired_key, key
        if unused:
            with suppress(StoreError, OSError):  # It is collected later.
                self.context.blobs.delete(unused)

    def _read_lessons(self) -> bool:
        """Says whether any has changed."""
        with self.context.database.read() as session:
            classes = {row.id: row.name for row in active_classes(session, self.project_id)}
            merged = merges(session, self.project_id)
            if (list(classes), merged) != (list(self.classes), self._merges):
                self.lessons, self.model = {}, None
            self.classes, self._merges = classes, merged
            query = select(Image).where(Image.project_id == self.project_id, _TEACHES, NOT_HELD_BACK)
            images = session.scalars(query.order_by(Image.latest_revision_id.desc()).limit(MAX_IMAGES)).all()
            # An image that nobody has opened is read once it is prepared, so that a refit stays quick.
            changed = {
                image.id: current_labels(session, image)
                for image in images
                if (image.prepared or image.wanted_at) and not self.knows(image)
            }
        before = len(self.lessons)
        for image in images:
            if image.id in changed:
                example, samples = example_of(self.context, image, changed[image.id]), None
                try:
                    samples = live_samples(self.encoders, example, list(classes))
                except (InputError, FileNotFoundError) as error:
                    # A file that has gone bad is reported when it is prepared, and must not stop the others.
                    raise_unless_fault(self.context, error)
                self.lessons[image.id] = Lesson(image.latest_revision_id or 0, samples)
        self.lessons = {image.id: self.lessons[image.id] for image in images if image.id in self.lessons}
        return bool(changed) or len(self.lessons) != before

    def knows(self, image: Image) -> bool:
        return image.id in self.lessons and self.lessons[image.id].revision_id == image.latest_revision_id

    def _fit(self) -> str | None:
        """Returns what to add, if nothing can be learnt yet."""
        parts = [lesson.samples for lesson in self.lessons.values() if lesson.samples is not None]
        if parts:
            total = sum(float(part.weights.sum()) for part in parts)
            boost = max(1, NEWEST_SHARE * total / max(float(parts[0].weights.sum()), 1e-6))
            parts[0] = replace(parts[0], weights=boost * parts[0].weights)
        try:
            self.model = fit_live(parts, self.classes, self.encoders.networks.device)
        except InputError as error:
            self.model = None
            return str(error)
        self._key = f"live/{self.project_id}/{uuid.uuid4().hex}.safetensors"
        self.context.blobs.put(self._key, self.model.to_bytes())
        return None
