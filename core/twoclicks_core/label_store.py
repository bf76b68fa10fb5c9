"""Labels in the database. Every save is a new revision, and merged classes are mapped as labels are read."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

from sqlalchemy import ColumnElement, Connection, bindparam, delete, func, insert, select, text, true, update
from sqlalchemy.orm import Session

from twoclicks_core.examples import Example
from twoclicks_core.image_keys import class_bits
from twoclicks_core.labels import Labels
from twoclicks_core.recipes import Recipe
from twoclicks_core.selection import NOT_HELD_BACK, in_project
from twoclicks_core.statements import PlainRow, Statement
from twoclicks_core.tables import Image, ImageClass, ImageState, LabelClass, LabelRevision, Project, now
from twoclicks_core.teachability import Problem, find_problems, summarise

ROWS_AT_ONCE = 50
MERGED_CLASS_ID = func.coalesce(LabelClass.merged_into_id, LabelClass.id)
"""The id that now stands for a class."""
_HELD_BACK = Problem(
    "Images in a val or test split are never trained on. To use their labels, move some to the split train.",
    True,
)

_CLASS_STATES = Statement(
    select(LabelClass.id, LabelClass.archived, LabelClass.merged_into_id)
    .where(LabelClass.project_id == bindparam("project"))
    .order_by(LabelClass.id)
)
_LABELS = Statement(select(LabelRevision.labels).where(LabelRevision.id == bindparam("entry")))
_ADD_ENTRY = Statement(insert(LabelRevision).returning(LabelRevision.id))
_USES = Statement(select(ImageClass).where(ImageClass.image_id == bindparam("image")))
_PUT_USE = Statement(
    text(
        "INSERT INTO image_classes (image_id, class_id, boxes, masks, scribbles) "
        "VALUES (:image_id, :class_id, :boxes, :masks, :scribbles) ON CONFLICT (image_id, class_id) "
        "DO UPDATE SET boxes = excluded.boxes, masks = excluded.masks, scribbles = excluded.scribbles"
    )
)


def project_classes(session: Session, project_id: int) -> list[LabelClass]:
    """Every class, in the order they were made."""
    query = select(LabelClass).where(LabelClass.project_id == project_id).order_by(LabelClass.id)
    return list(session.scalars(query))


def active_classes(session: Session, project_id: int) -> list[LabelClass]:
    """The classes to train on: neither archived nor merged."""
    return [row for row in project_classes(session, project_id) if not row.archived]


def class_states(connection: Connection, project_id: int) -> list[PlainRow]:
    """The `id`, `archived` and `merged_into_id` of each of `project_classes`."""
    return _CLASS_STATES.run(connection, project=project_id)


def merges(session: Session, project_id: int) -> dict[int, int]:
    """From each merged class's id to the id that now stands for it."""
    return _merges(project_classes(session, project_id))


def _merges(classes: Iterable[LabelClass | PlainRow]) -> dict[int, int]:
    return {row.id: row.merged_into_id for row in classes if row.merged_into_id}


def class_parents(session: Session, project_id: int) -> dict[int, int]:
    """From each part's id to its object's, where neither is archived."""
    active = {row.id: row.part_of_id for row in active_classes(session, project_id)}
    return {part: whole for part, whole in active.items() if whole is not None and whole in active}


def read_labels(entry: LabelRevision | PlainRow, merged: Mapping[int, int]) -> Labels:
    labels = Labels.model_validate(entry.labels)
    return map_classes(labels, merged) if merged else labels


def current_labels(transaction: Session | Connection, image: Image | PlainRow) -> Labels:
    if image.latest_revision_id is None:
        return Labels()
    connection = transaction.connection() if isinstance(transaction, Session) else transaction
    [entry] = _LABELS.run(connection, entry=image.latest_revision_id)
    return read_labels(entry, _merges(class_states(connection, image.project_id)))


def iter_labelled(session: Session, project_id: int) -> Iterator[tuple[Image, Labels]]:
    """Each labelled image that is not deleted, by id, streamed."""
    merged = merges(session, project_id)
    query = (
        select(Image, LabelRevision)
        .join(LabelRevision, LabelRevision.id == Image.latest_revision_id)
        .where(Image.project_id == project_id, Image.labelled, Image.deleted_at.is_(None))
        .order_by(Image.id)
    )
    for image, entry in session.execute(query.execution_options(yield_per=ROWS_AT_ONCE)):
        yield image, read_labels(entry, merged)


def project_problems(
    session: Session, project_id: int, recipe: Recipe, *, hold_back: bool = True
) -> list[Problem]:
    """Where the labels cannot teach the recipe. `hold_back` leaves out the val and test splits."""
    recipe = replace(recipe, parents=class_parents(session, project_id))
    problems = _problems(session, project_id, recipe, NOT_HELD_BACK if hold_back else true())
    if hold_back and _blocked(problems) and not _blocked(_problems(session, project_id, recipe, true())):
        return [*problems, _HELD_BACK]
    return problems


def _blocked(problems: list[Problem]) -> bool:
    return any(problem.blocking for problem in problems)


def _problems(session: Session, project_id: int, recipe: Recipe, which: ColumnElement[bool]) -> list[Problem]:
    """It reads only the labels' summaries, and each of those once."""
    merged = merges(session, project_id)
    query = select(Image.label_summary).where(in_project(project_id), which)
    summaries = (Labels.model_validate_json(one) for one in session.scalars(query.distinct()))
    nowhere = Path()
    examples = (
        Example("", nowhere, (1, 1), map_classes(one, merged) if merged else one) for one in summaries
    )
    return find_problems(examples, {row.id: row.name for row in active_classes(session, project_id)}, recipe)


def map_classes(labels: Labels, new_ids: Mapping[int, int]) -> Labels:
    """Change the class ids of `labels` in place, and return it."""

    def mapped(class_ids: Iterable[int]) -> list[int]:
        return list(dict.fromkeys(new_ids.get(class_id, class_id) for class_id in class_ids))

    for shapes in (labels.boxes, labels.masks, labels.scribbles):
        for shape in shapes:
            if shape.class_id is not None and shape.class_id in new_ids:
                shape.class_id = new_ids[shape.class_id]
    for region in labels.done_regions:
        region.class_ids = region.class_ids and mapped(region.class_ids)
    labels.tags = mapped(labels.tags)
    labels.done_class_ids = labels.done_class_ids and mapped(labels.done_class_ids)
    return labels


def check_labels(labels: Labels, image: Image | PlainRow, classes: Sequence[LabelClass | PlainRow]) -> Labels:
    """Make `labels` fit to store, in place: boxes clipped, merges applied, and what is done spelled out.

    Raises InputError, naming the record, for one that cannot be used.
    """
    labels.fit(image.width, image.height, {row.id for row in classes})
    if merged := _merges(classes):
        map_classes(labels, merged)
    active = [row.id for row in classes if not row.archived]
    if not labels.done:
        labels.done_class_ids = None
    else:
        promised = active if labels.done_class_ids is None else labels.done_class_ids
        labels.done_class_ids = sorted({*promised, *labels.class_ids})
    for region in labels.done_regions:
        if region.class_ids is None:
            region.class_ids = active
    return labels


def save_labels(session: Session, image: Image, labels: Labels, *, user_id: int | None) -> None:
    """Make checked labels current. The caller holds the image's row for update."""
    session.flush()
    for column, value in add_revision(session.connection(), image, labels, user_id=user_id).items():
        setattr(image, column, value)


def add_revision(
    connection: Connection,
    image: Image | PlainRow,
    labels: Labels,
    *,
    user_id: int | None,
    seconds: float = 0,
) -> dict[str, Any]:
    """All of `save_labels` but the change to the image's own row, whose new columns it gives."""
    changed = image.state != "accepted" or labels != current_labels(connection, image)
    columns = label_columns(labels, image.done_at) | {"revision": image.revision + 1}
    columns["latest_revision_id"] = add_entry(
        connection, image.id, labels, revision=columns["revision"], user_id=user_id, seconds=seconds
    )
    if changed:
        # Touching up a finished image does not take it from the person who labelled it.
        if image.state not in ("done", "accepted"):
            columns["labelled_by_id"] = user_id
        if labels.is_empty:
            columns["labelled_by_id"] = None
        columns["state"] = state_after(image.state, labels)
    _replace_uses(connection, image.id, labels)
    return columns


def _replace_uses(connection: Connection, image_id: int, labels: Labels) -> None:
    """Most saves add one shape, so it writes only the rows that differ."""
    old = {row.class_id: row._asdict() for row in _USES.run(connection, image=image_id)}
    for use in class_uses(image_id, labels):
        if old.pop(use["class_id"], None) != use:
            _PUT_USE.run(connection, **use)
    if old:
        connection.execute(
            delete(ImageClass).where(ImageClass.image_id == image_id, ImageClass.class_id.in_(old))
        )


def label_columns(labels: Labels, done_at: datetime | None = None) -> dict[str, Any]:
    """The columns of `Image` that follow from new labels. `done_at` is the image's until now."""
    return {
        "label_count": labels.count,
        "boundary_count": len(labels.boundaries),
        "class_bits": class_bits(labels.class_ids),
        "label_summary": summarise(labels).model_dump_json(exclude_defaults=True),
        "awaiting_done": bool(labels.boxes or labels.tags) and not (labels.done or labels.done_regions),
        "labelled": not labels.is_empty,
        "done_at": (done_at or now()) if labels.done else None,
        "prepared": False,
        **dict.fromkeys(("prepare_error", "doubt", "doubt_note")),
    }


def state_after(state: ImageState, labels: Labels) -> ImageState:
    """Of an image whose labels change to these."""
    if labels.done:
        return "done"
    if state == "returned":
        return state
    return "unlabelled" if labels.is_empty else "started"


def ask_for_refit(session: Session, project_id: int) -> None:
    """For changes to what the live model learns from that are not a save."""
    session.execute(update(Project).where(Project.id == project_id).values(live_revision_id=0))


def add_entry(
    connection: Connection,
    image_id: int,
    labels: Labels,
    *,
    revision: int,
    user_id: int | None,
    seconds: float = 0,
    conflict: bool = False,
) -> int:
    """Add to the image's history, without changing what is current. Gives the entry's id."""
    about = {"image_id": image_id, "revision": revision, "user_id": user_id, "seconds": seconds}
    [entry] = _ADD_ENTRY.run(
        connection, **about, conflict=conflict, created_at=now(), **entry_columns(labels)
    )
    return int(entry.id)


def entry_columns(labels: Labels) -> dict[str, Any]:
    """The columns of `LabelRevision` that follow from its labels."""
    stored = labels.model_dump(mode="json", include=set(Labels.model_fields))
    return {"labels": stored, "label_count": labels.count, "done": labels.done}


def class_uses(image_id: int, labels: Labels) -> list[dict[str, int]]:
    """The image's rows of `ImageClass`."""
    counts: dict[str, Counter[Any]] = {
        "boxes": Counter(box.class_id for box in labels.boxes),
        "masks": Counter(mask.class_id for mask in labels.masks),
        "scribbles": Counter(stroke.class_id for stroke in labels.scribbles if not stroke.erase),
    }
    return [
        {"image_id": image_id, "class_id": key} | {kind: count[key] for kind, count in counts.items()}
        for key in labels.class_ids
    ]
