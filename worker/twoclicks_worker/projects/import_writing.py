"""Writes an import's entries to the database, in transactions so short that saves fit between them."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel
from sqlalchemy import Row, bindparam, delete, insert, select, update
from sqlalchemy.orm import Session

from twoclicks_core import jobs
from twoclicks_core.label_merging import differences, merge
from twoclicks_core.label_store import (
    ask_for_refit,
    class_uses,
    entry_columns,
    label_columns,
    map_classes,
    merges,
    read_labels,
    state_after,
)
from twoclicks_core.labels import Labels
from twoclicks_core.selection import HELD_BACK_SPLITS
from twoclicks_core.tables import Image, ImageClass, LabelRevision, Project
from twoclicks_worker.context import RunningJob

ROWS_A_WRITE = 200

Rows = dict[str, Row[*tuple[Any, ...]]]
"""By digest."""


class Entry(BaseModel):
    """An image whose blobs are stored, with what the data set says of it."""

    name: str
    digest: str
    original_digest: str | None
    width: int
    height: int
    split: str | None
    labels: Labels
    says_flags: bool = False
    """That of the data set's format."""


def stored_rows(session: Session, project_id: int, entries: Sequence[Entry], *, lock: bool = False) -> Rows:
    """All that an import's decisions rest on, for those of `entries` that the project has."""
    query = select(
        *(Image.id, Image.digest, Image.revision, Image.latest_revision_id),
        *(Image.state, Image.split, Image.done_at, Image.deleted_at),
    ).where(Image.project_id == project_id, Image.digest.in_([entry.digest for entry in entries]))
    return {row.digest: row for row in session.execute(query.with_for_update() if lock else query)}


def labels_of(session: Session, rows: Iterable[Any], merged: Mapping[int, int]) -> dict[int, Labels]:
    """By image id, for those of `stored_rows` that were ever saved."""
    ids = [row.latest_revision_id for row in rows if row.latest_revision_id]
    saves = session.scalars(select(LabelRevision).where(LabelRevision.id.in_(ids))) if ids else ()
    return {save.image_id: read_labels(save, merged) for save in saves}


@dataclass(frozen=True)
class _Save:
    digest: str
    entry: dict[str, Any]
    image: dict[str, Any]
    uses: list[dict[str, int]]


@dataclass
class Batch:
    """Worked out before the write lock is taken, and so written only if nothing that it read has changed."""

    job: RunningJob
    entries: Sequence[Entry]
    _rows: Rows = field(default_factory=dict)
    _merged: Mapping[int, int] = field(default_factory=dict)
    _new: list[dict[str, Any]] = field(default_factory=list)
    _moves: list[dict[str, Any]] = field(default_factory=list)
    _saves: list[_Save] = field(default_factory=list)
    _kept: list[str] = field(default_factory=list)

    def plan(self, session: Session, new_ids: Mapping[int, int]) -> None:
        """`new_ids` has the real ids of the classes that the import made."""
        project_id, replace = self.job.project_id, self.job.options.get("existing") == "replace"
        self._rows, self._merged = stored_rows(session, project_id, self.entries), merges(session, project_id)
        current = labels_of(session, self._rows.values(), self._merged)
        for entry in self.entries:
            row = self._rows.get(entry.digest)
            place = {"split": entry.split, "held_out": entry.split in HELD_BACK_SPLITS}
            if row is None:
                self._new.append(
                    entry.model_dump(exclude={"labels", "says_flags"}) | place | {"project_id": project_id}
                )
            elif entry.split not in (None, row.split) and (replace or not row.split):
                self._moves.append(place | {"image": row.id})
            old = current.get(row.id, Labels()) if row else Labels()
            new = map_classes(map_classes(entry.labels, new_ids), self._merged)
            if not replace and differences(old, new, says_flags=entry.says_flags):
                self._kept.append(entry.name)
            elif (labels := merge(old, new, says_flags=entry.says_flags)) != old:
                self._saves.append(self._save(entry.digest, row, labels))

    def write(self, session: Session) -> bool:
        """False, with nothing written, if it has to be planned again."""
        project_id = self.job.project_id
        session.get_one(Project, project_id, with_for_update=True)
        rows = stored_rows(session, project_id, self.entries, lock=True)
        if (rows, merges(session, project_id)) != (self._rows, self._merged):
            return False
        connection, by_id = session.connection(), update(Image).where(Image.id == bindparam("image"))
        ids = {digest: row.id for digest, row in rows.items()}
        if self._new:
            ids.update(connection.execute(insert(Image).returning(Image.digest, Image.id), self._new).all())
        if self._moves:
            connection.execute(by_id, self._moves)
            ask_for_refit(session, project_id)
        if saves := {ids[save.digest]: save for save in self._saves}:
            added = insert(LabelRevision).returning(LabelRevision.image_id, LabelRevision.id)
            latest = connection.execute(
                added, [save.entry | {"image_id": key} for key, save in saves.items()]
            )
            images = [saves[key].image | {"image": key, "latest_revision_id": id} for key, id in latest.all()]
            connection.execute(by_id, images)
            _index_classes(session, saves)
        for name in self._kept:
            jobs.log(session, self.job.id, f"{name}: The project keeps its own labels, which differ.")
        return True

    def _save(self, digest: str, row: Any, labels: Labels) -> _Save:
        if labels.done:
            labels.done_class_ids = sorted({*(labels.done_class_ids or ()), *labels.class_ids})
        revision = {"revision": row.revision + 1 if row else 1}
        state = {"state": state_after(row.state if row else "unlabelled", labels)}
        return _Save(
            digest,
            entry_columns(labels) | revision | {"user_id": self.job.options.get("user_id")},
            label_columns(labels, row and row.done_at) | revision | state,
            class_uses(0, labels),
        )


def _index_classes(session: Session, saves: Mapping[int, _Save]) -> None:
    image_ids: Collection[int] = list(saves)
    session.connection().execute(delete(ImageClass).where(ImageClass.image_id.in_(image_ids)))
    if uses := [use | {"image_id": key} for key, save in saves.items() for use in save.uses]:
        session.connection().execute(insert(ImageClass), uses)
