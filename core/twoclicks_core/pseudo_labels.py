"""Pseudo-labels in the database. Each run has rows of its own, and only the newest finished run is read."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel
from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from twoclicks_core.batch_writes import write_in_batches
from twoclicks_core.database import Database
from twoclicks_core.labels import Labels
from twoclicks_core.masks import Mask, Rle, stacking_order
from twoclicks_core.tables import Image, LabelClass, PseudoLabel, PseudoRun


class ClassMask(BaseModel):
    """All the pixels of one class, at the size of the image."""

    class_id: int
    rle: Rle


def current_run(session: Session, project_id: int) -> PseudoRun | None:
    query = select(PseudoRun).where(PseudoRun.project_id == project_id, PseudoRun.finished_at.is_not(None))
    return session.scalar(query.order_by(PseudoRun.id.desc()).limit(1))


def copy_easiness(database: Database, project_id: int) -> None:
    """From the current run to the images' rows. Each write goes by the run that is current by then."""
    finished = (PseudoRun.project_id == project_id) & PseudoRun.finished_at.is_not(None)
    current = select(func.max(PseudoRun.id)).where(finished).scalar_subquery()
    own = (PseudoLabel.run_id == current) & (PseudoLabel.image_id == Image.id)
    easiness = select(PseudoLabel.easiness).where(own).scalar_subquery()
    differing = select(Image.id).where(
        Image.project_id == project_id, Image.easiness.is_distinct_from(easiness)
    )
    with database.read() as session:
        image_ids = session.scalars(differing).all()
    write_in_batches(database, update(Image).values(easiness=easiness), Image.id, image_ids)


def read_masks(row: PseudoLabel, classes: Sequence[LabelClass]) -> list[ClassMask]:
    """As the project's `classes` are now: merged ones joined, and archived ones left out."""
    successors = {one.id: one.merged_into_id or one.id for one in classes}
    parts = defaultdict(list)
    for mask in map(ClassMask.model_validate, row.masks):
        parts[successors[mask.class_id]].append(mask.rle)
    return [
        ClassMask(class_id=one.id, rle=Rle.union(parts[one.id]))
        for one in classes
        if one.id in parts and not one.archived
    ]


def is_settled(labels: Labels) -> bool:
    """Whether people have said what every pixel is: done with true masks alone, or "nothing here"."""
    return labels.classes_done and labels.class_kinds in ((), ("masks",))


def corrected_indices(
    masks: Sequence[ClassMask], labels: Labels, class_ids: Sequence[int], size: tuple[int, int]
) -> NDArray[np.uint16]:
    """(height, width), with k for the k-th of `class_ids`: a pseudo-label's `masks` under the true ones."""
    overruled: set[int] = set()
    if is_settled(labels):
        overruled = set(class_ids)
    elif "masks" in labels.complete_kinds:
        # What was erased must stay erased. But a class with a box, or with no mask yet, has more pixels.
        unplaced = labels.class_ids - {mask.class_id for mask in labels.masks}
        overruled = set(labels.done_class_ids or ()) - unplaced - {box.class_id for box in labels.boxes}
    true = [Mask.from_rle(mask.rle) for mask in labels.masks]
    layers = [(mask.class_id, Mask.from_rle(mask.rle)) for mask in masks if mask.class_id not in overruled]
    layers += [(labels.masks[number].class_id, true[number]) for number in stacking_order(true)]
    index_of = {class_id: index for index, class_id in enumerate(class_ids, 1)}
    indices = np.zeros(size[::-1], np.uint16)
    for class_id, mask in layers:
        if class_id in index_of:
            indices[mask.window][mask.pixels] = index_of[class_id]
    return indices
