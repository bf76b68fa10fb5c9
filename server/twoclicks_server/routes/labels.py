"""An image's labels and their history."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Request, Response
from pydantic import BaseModel, Field
from sqlalchemy import Connection, bindparam, select, update

from twoclicks_core import label_store
from twoclicks_core.labels import Labels
from twoclicks_core.statements import PlainRow, Statement
from twoclicks_core.tables import Image, LabelRevision, User
from twoclicks_server.access import also_guarded_by
from twoclicks_server.deps import CurrentUser, DatabaseDep, MemberImage, Permission
from twoclicks_server.leases import renewal
from twoclicks_server.schemas import Id, Output, Problem

router = APIRouter(prefix="/images/{image_id}", tags=["labels"])

_MAX_SECONDS_A_SAVE = 3600
_TO_LABEL = Permission(Image, "image", "annotator")
_lock_image = _TO_LABEL.locker(
    *(Image.id, Image.project_id, Image.width, Image.height, Image.revision, Image.latest_revision_id),
    *(Image.state, Image.done_at, Image.labelled_by_id, Image.leased_by_id, Image.leased_until),
    *(Image.labelled, Image.awaiting_done, Image.class_bits, Image.prepared, Image.doubt),
)
_CHANGE_IMAGE = Statement(update(Image).where(Image.id == bindparam("image")))


class RevisedLabels(Labels):
    revision: Id = Field(
        default=0, description="In a save, the revision that the edit was based on: 0 at first."
    )


class Conflict(Problem):
    current: RevisedLabels
    saved_by: str | None


class HistoryEntry(Output):
    id: int
    revision: int
    user_name: str | None
    created_at: datetime
    conflict: bool = Field(description="A draft that lost to another save, and was never current.")
    label_count: int
    done: bool


_ENTRIES = select(
    *(getattr(LabelRevision, field) for field in HistoryEntry.model_fields if field != "user_name"),
    User.name.label("user_name"),
).outerjoin(User)


@router.get("/labels")
def get_labels(image: MemberImage, database: DatabaseDep) -> RevisedLabels:
    with database.read() as session:
        return _revised(label_store.current_labels(session, image), image.revision)


@router.put("/labels", response_model=RevisedLabels, responses={409: {"model": Conflict}})
@also_guarded_by(_TO_LABEL.dependency())
def save_labels(
    image_id: Id,
    body: RevisedLabels,
    request: Request,
    seconds: Annotated[float, Query(ge=0, description="Active time since the last save.")] = 0,
) -> Response:
    """Replace the labels with a new revision. If `revision` is not the current one, nothing changes."""
    # This is the busiest route, so it has no dependencies: together they would take as long as the save.
    user, parts = request.state.caller, request.app.state
    with parts.database.write_quickly() as connection:
        image = _lock_image(connection, user, image_id)
        if body.revision != image.revision:
            return _reply(_conflict(connection, image), 409)
        labels = _checked(connection, body, image)
        seconds = min(seconds, _MAX_SECONDS_A_SAVE)
        columns = label_store.add_revision(connection, image, labels, user_id=user.id, seconds=seconds)
        columns["leased_until"] = renewal(image, user.id)
        # SQLite writes an index again for any column that is set, even to the value that it has.
        old = image._asdict().items()
        changes = {name: value for name, value in columns.items() if (name, value) not in old}
        _CHANGE_IMAGE.run(connection, image=image_id, **changes)
    parts.workers.wake_background()
    return _reply(_revised(labels, columns["revision"]), 200)


@router.get("/history")
def list_history(
    image: MemberImage,
    database: DatabaseDep,
    offset: Id = 0,
    limit: Annotated[int, Query(ge=1, le=1000)] = 1000,
) -> list[HistoryEntry]:
    """Newest first."""
    query = _ENTRIES.where(LabelRevision.image_id == image.id).order_by(LabelRevision.id.desc())
    with database.read() as session:
        return [
            HistoryEntry.model_validate(row) for row in session.execute(query.offset(offset).limit(limit))
        ]


@router.post("/history")
def keep_draft(
    image: MemberImage, body: RevisedLabels, user: CurrentUser, database: DatabaseDep
) -> HistoryEntry:
    """Keep a draft that lost to another save, without making it current."""
    with database.write(shared=True) as session:
        connection = session.connection()
        labels = _checked(connection, body, image)
        entry_id = label_store.add_entry(
            connection, image.id, labels, revision=body.revision, user_id=user.id, conflict=True
        )
        return _entry(connection, entry_id)


@router.get("/history/{entry_id}")
def get_past_labels(image: MemberImage, entry_id: Id, database: DatabaseDep) -> RevisedLabels:
    """They carry the image's current revision, so saving them as they are restores them.

    An entry with no boundaries is given the current ones: going back to earlier boxes must not lose those.
    """
    with database.read() as session:
        entry = session.get(LabelRevision, entry_id)
        if entry is None or entry.image_id != image.id:
            raise HTTPException(
                404, f"The image's history has no entry {entry_id}. Take an id from its list."
            )
        labels = label_store.read_labels(entry, label_store.merges(session, image.project_id))
        if image.boundary_count and not labels.boundaries:
            current = label_store.current_labels(session, image)
            labels.add_boundaries(current.boundaries, image.width, image.height)
        return _revised(labels, image.revision)


def _reply(content: BaseModel, status: int) -> Response:
    return Response(content.model_dump_json(), status, media_type="application/json")


def _checked(connection: Connection, body: RevisedLabels, image: Image | PlainRow) -> Labels:
    labels = Labels.model_construct(**{field: getattr(body, field) for field in Labels.model_fields})
    return label_store.check_labels(labels, image, label_store.class_states(connection, image.project_id))


def _revised(labels: Labels, revision: int) -> RevisedLabels:
    return RevisedLabels.model_construct(**dict(labels), revision=revision)


def _entry(connection: Connection, entry_id: int) -> HistoryEntry:
    return HistoryEntry.model_validate(connection.execute(_ENTRIES.where(LabelRevision.id == entry_id)).one())


def _conflict(connection: Connection, image: PlainRow) -> Conflict:
    saved_by = _entry(connection, image.latest_revision_id).user_name if image.latest_revision_id else None
    author = f", saved by {saved_by}" if saved_by else ""
    return Conflict(
        detail=f"The labels are now at revision {image.revision}{author}, so yours were not saved. "
        f"Apply your change to the current labels, and save with revision {image.revision}.",
        current=_revised(label_store.current_labels(connection, image), image.revision),
        saved_by=saved_by,
    )
