"""Counting and reading a list of images in order, with few passes over an index.

An order by a score has two stretches: the images that have the score, then the others by name.
"""

from dataclasses import dataclass, replace
from typing import Any, Literal

from sqlalchemy import ColumnElement, Select, func, select, tuple_
from sqlalchemy.orm import Session
from sqlalchemy.sql.elements import KeyedColumnElement

from twoclicks_core.tables import Image

Order = Literal["name", "useful", "doubt", "hardest"]

_SCORES: dict[Order, KeyedColumnElement[Any]] = {
    "useful": Image.__table__.c.usefulness,
    "doubt": Image.__table__.c.doubt,
    "hardest": Image.__table__.c.easiness,
}
_BY_NAME = (Image.sort_key, Image.id)


@dataclass(frozen=True)
class Stretch:
    """Images that lie in order in one index."""

    condition: ColumnElement[bool]
    score: KeyedColumnElement[Any] | None = None
    highest_first: bool = False

    def only(self, condition: ColumnElement[bool]) -> Stretch:
        return replace(self, condition=self.condition & condition)

    def count(self, session: Session) -> int:
        return session.execute(select(func.count()).select_from(Image).where(self.condition)).scalar_one()

    def select(self, what: Any, *, backwards: bool = False) -> Select[Any]:
        keys: list[Any] = [key.desc() if backwards else key for key in _BY_NAME]
        if self.score is not None:
            keys.insert(0, self.score.desc() if self.highest_first != backwards else self.score)
        return select(what).where(self.condition).order_by(*keys)


def stretches(condition: ColumnElement[bool], order: Order) -> list[Stretch]:
    if order == "name":
        return [Stretch(condition)]
    score = _SCORES[order]
    scored = Stretch(condition & score.is_not(None), score, highest_first=order != "hardest")
    return [scored, Stretch(condition & score.is_(None))]


def sorted_by(order: Order) -> list[Any]:
    """For a few images, that are found by another index."""
    if order == "name":
        # With the bare column, SQLite would sooner walk the whole project in order than sort a few rows.
        return [Image.sort_key.concat(""), Image.id]
    score = _SCORES[order]
    return [(score.asc() if order == "hardest" else score.desc()).nulls_last(), *_BY_NAME]


def read_page(
    session: Session, condition: ColumnElement[bool], order: Order, offset: int, limit: int
) -> tuple[list[Image], int]:
    """The page, and how many images the list has."""
    counts = [func.count(), *([] if order == "name" else [func.count(_SCORES[order])])]
    total, *scored = session.execute(select(*counts).select_from(Image).where(condition)).one()
    ids: list[int] = []
    for stretch, size in zip(stretches(condition, order), [*scored, total - sum(scored)], strict=True):
        start, end = max(offset, 0), min(offset + limit, size)
        offset -= size
        if start < end:
            # Passing over images takes time, so it starts from the nearer end.
            backwards = size - end < start
            query = stretch.select(Image.id, backwards=backwards).offset(size - end if backwards else start)
            ids += session.scalars(query.limit(end - start)).all()[:: -1 if backwards else 1]
    return _load(session, ids), total


def read_side(
    session: Session, condition: ColumnElement[bool], order: Order, image: Image, limit: int, *, before: bool
) -> tuple[list[Image], int]:
    """The images nearest to this one on one side of it, nearest first, and how many that side has."""
    ids: list[int] = []
    total = 0
    for stretch in _side(stretches(condition, order), image, before=before):
        size = stretch.count(session)
        if wanted := min(size, limit - len(ids)):
            ids += session.scalars(stretch.select(Image.id, backwards=before).limit(wanted))
        total += size
    return _load(session, ids), total


def _side(whole: list[Stretch], image: Image, *, before: bool) -> list[Stretch]:
    """The stretches on one side of the image, nearest first."""
    name, own_name = tuple_(*_BY_NAME), (image.sort_key, image.id)
    by_name = name < own_name if before else name > own_name
    scored, unscored = whole[0], whole[-1]
    if scored.score is None:
        return [unscored.only(by_name)]
    own_score = getattr(image, scored.score.key)
    if own_score is None:
        return [unscored.only(by_name), *([scored] if before else [])]
    by_score = scored.score > own_score if before == scored.highest_first else scored.score < own_score
    tied = scored.only((scored.score == own_score) & by_name)
    return [tied, scored.only(by_score), *([] if before else [unscored])]


def _load(session: Session, ids: list[int]) -> list[Image]:
    images = (
        {image.id: image for image in session.scalars(select(Image).where(Image.id.in_(ids)))} if ids else {}
    )
    return [images[key] for key in ids]
