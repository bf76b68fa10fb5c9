"""Pseudo-labels as people have corrected them, for export."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from twoclicks_core.formats.conversion import make_void
from twoclicks_core.label_merging import with_flags
from twoclicks_core.label_store import ROWS_AT_ONCE, merges, project_classes, read_labels
from twoclicks_core.labels import Box, Labels, TrueMask
from twoclicks_core.masks import Mask, Rle, split_indices
from twoclicks_core.pseudo_labels import corrected_indices, current_run, is_settled, read_masks
from twoclicks_core.tables import Image, LabelRevision, PseudoLabel

_LOOSE_BOX = 0.25
"""The least IoU of a box with that of the mask that was made of it."""


@dataclass(frozen=True)
class Corrected:
    image: Image
    indices: NDArray[np.uint16]
    """(height, width), with k for the k-th of `class_ids`."""
    class_ids: Sequence[int]
    drawn: Labels
    objects: Sequence[Rle]
    """What was made of each box."""
    stale: bool
    """Its labels have changed since it was made."""

    @property
    def crowds(self) -> list[Box]:
        """The boxes of which no mask is made."""
        return [box for box in self.drawn.boxes if box.crowd and box.class_id in self.class_ids]

    def as_map(self) -> NDArray[np.uint16]:
        """`indices`, with 65535 for void in the boxes of crowds."""
        indices = self.indices.astype(np.int16)
        make_void(indices, (box.box for box in self.crowds))
        return indices.view(np.uint16)

    def as_labels(self) -> Labels:
        """A mask for each true one and each box, and one for the rest of each class. A crowd's box stays."""
        masks = [mask for mask in self.drawn.masks if mask.class_id in self.class_ids]
        made = []
        rest = self.indices.copy()
        for true in masks:
            mask = Mask.from_rle(true.rle)
            rest[mask.window][mask.pixels] = 0
        for rle in self.objects:
            mask = Mask.from_rle(rle)
            pixels = mask.pixels & (rest[mask.window] > 0)
            if pixels.any():
                class_id = self.class_ids[int(rest[mask.window][pixels][0]) - 1]
                made.append(TrueMask(class_id=class_id, rle=replace(mask, pixels=pixels).to_rle()))
                rest[mask.window][pixels] = 0
        boxed = Labels.model_construct(boxes=[box for box in self.drawn.boxes if not box.crowd])
        masks += with_flags(Labels.model_construct(masks=made), boxed, _LOOSE_BOX).masks
        masks += class_masks(rest, self.class_ids)
        return Labels.model_construct(boxes=self.crowds, masks=masks, done=True)


def class_masks(indices: NDArray[np.uint16], class_ids: Sequence[int]) -> list[TrueMask]:
    """`indices` is (height, width), with k for the k-th of `class_ids`."""
    return [TrueMask(class_id=class_ids[k - 1], rle=mask.to_rle()) for k, mask in split_indices(indices)]


def iter_corrected(
    session: Session, project_id: int, chosen: ColumnElement[bool], class_ids: Sequence[int]
) -> Iterator[Corrected]:
    """Each chosen image that has a pseudo-label, or needs none.

    It is all read in the session's one transaction, so a run that ends meanwhile cannot get mixed in.
    """
    run, classes = current_run(session, project_id), project_classes(session, project_id)
    own = (PseudoLabel.image_id == Image.id) & (PseudoLabel.run_id == (run and run.id))
    query = (
        select(Image, LabelRevision, PseudoLabel)
        .join(LabelRevision, LabelRevision.id == Image.latest_revision_id)
        .outerjoin(PseudoLabel, own)
        .where(chosen)
        .order_by(Image.id)
    )
    merged = merges(session, project_id)
    for image, entry, row in session.execute(query.execution_options(yield_per=ROWS_AT_ONCE)):
        labels = read_labels(entry, merged)
        if row or is_settled(labels):
            masks = read_masks(row, classes) if row else []
            indices = corrected_indices(masks, labels, class_ids, (image.width, image.height))
            objects = [Rle.model_validate(rle) for rle in row.objects] if row else []
            stale = run is not None and entry.id > run.revision_id and not is_settled(labels)
            yield Corrected(image, indices, class_ids, labels, objects, stale)
