"""What the live model advises: which images to label next, and which labels look wrong.

Both are generators that pause after each short piece of work, so that a refit can come between.
"""

from collections.abc import Iterable, Iterator

import numpy as np
from sqlalchemy import bindparam, func, select, update
from sqlalchemy.orm import Session

from twoclicks_core.errors import InputError
from twoclicks_core.labels import Labels
from twoclicks_core.tables import Image
from twoclicks_worker.pipeline.labelling import photo_of
from twoclicks_worker.pipeline.live import fit_live, live_tokens
from twoclicks_worker.projects.live_model import LiveModel
from twoclicks_worker.projects.toolkit import example_of
from twoclicks_worker.vision.doubts import Doubt, find_doubt
from twoclicks_worker.vision.selection import Summary, rank, summarise

MAX_CANDIDATES = 1500
FOLDS = 3
MIN_IMAGES_TO_DOUBT = 9
MIN_IMAGES_OF_CLASS = 2


def rank_images(live: LiveModel) -> Iterator[None]:
    model, taught = live.model, list(live.lessons)
    if model is None:
        return
    with live.context.database.read() as session:
        only_boundaries = (Image.boundary_count > 0) & (Image.boundary_count == Image.label_count)
        waiting = (Image.project_id == live.project_id) & (~Image.labelled | only_boundaries)
        usable = Image.prepared & Image.prepare_error.is_(None) & Image.deleted_at.is_(None)
        drawn = select(Image.id).where(waiting, usable).order_by(func.random()).limit(MAX_CANDIDATES)
        candidates = session.scalars(select(Image).where(Image.id.in_(drawn))).all()
        labelled = session.scalars(select(Image).where(Image.id.in_(taught))).all()
    if not candidates:
        return
    summaries: list[Summary] = []
    for image in (*candidates, *labelled):
        tokens = live_tokens(live.encoders, photo_of(example_of(live.context, image, Labels())))
        summaries.append(summarise(model.head.classifier, tokens))
        yield
    usefulness = rank(summaries[: len(candidates)], summaries[len(candidates) :])
    with live.context.database.read() as session:
        ranks = dict.fromkeys(session.scalars(select(Image.id).where(waiting, Image.usefulness.is_not(None))))
    ranks |= zip((image.id for image in candidates), usefulness.tolist(), strict=True)
    with live.context.database.write(shared=True) as session:
        rows = [{"id": image_id, "usefulness": ranks[image_id]} for image_id in _lock_free(session, ranks)]
        session.execute(update(Image), rows)


def doubt_labels(live: LiveModel) -> Iterator[None]:
    """Each image is judged by a classifier that has not seen it."""
    classes = live.classes
    lessons = [
        (key, one.revision_id, one.samples) for key, one in sorted(live.lessons.items()) if one.samples
    ]
    for fold in range(FOLDS if len(lessons) >= MIN_IMAGES_TO_DOUBT else 0):
        others = [samples for index, (_, _, samples) in enumerate(lessons) if index % FOLDS != fold]
        try:
            classifier = fit_live(others, classes, live.encoders.networks.device).head.classifier
        except InputError:
            continue
        yield
        taught = np.sum([samples.known.any(0) for samples in others], 0) >= MIN_IMAGES_OF_CLASS
        rows = []
        for image_id, revision_id, samples in lessons[fold::FOLDS]:
            doubt = find_doubt(classifier, samples, taught)
            note = doubt and _describe(doubt, list(classes.values()))
            rows.append(
                {
                    "image": image_id,
                    "judged": revision_id,
                    "doubt": doubt and doubt.strength,
                    "doubt_note": note,
                }
            )
        unchanged = (Image.id == bindparam("image")) & (Image.latest_revision_id == bindparam("judged"))
        with live.context.database.write(shared=True) as session:
            free = _lock_free(session, (row["image"] for row in rows))
            if rows := [row for row in rows if row["image"] in free]:
                session.connection().execute(update(Image).where(unchanged), rows)
        yield


def _lock_free(session: Session, image_ids: Iterable[object]) -> set[int]:
    """Advice waits for no save, and so cannot deadlock with one."""
    images = select(Image.id).where(Image.id.in_(list(image_ids)))
    return set(session.scalars(images.with_for_update(key_share=True, skip_locked=True)))


def _describe(doubt: Doubt, names: list[str]) -> str:
    if doubt.labelled == 0:
        return f"Something that looks like {names[doubt.believed - 1]} has no label."
    believed = names[doubt.believed - 1] if doubt.believed else "background"
    return f"Something labelled {names[doubt.labelled - 1]} looks like {believed}."
