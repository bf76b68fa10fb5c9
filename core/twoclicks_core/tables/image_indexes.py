"""The indexes that keep a large project quick. Each one slows a save, so most leave out what they can."""

from typing import Any

from sqlalchemy import ColumnElement, Index, literal_column

from twoclicks_core.tables.projects import Image

# The states are written out, as a query with parameters would not be seen to fit a partial index.
QUEUED = Image.state.in_(
    [literal_column("'unlabelled'"), literal_column("'started'")]
) & Image.deleted_at.is_(None)
"""Images that anyone may be given to label."""

# A list reads these from its index. Reading 100,000 rows of the table takes five times as long.
_FILTERED_BY = (
    *(Image.deleted_at, Image.state, Image.class_bits, Image.labelled_by_id, Image.assignee_id),
    *(Image.split, Image.search_key),
)


def _partial(name: str, where: ColumnElement[bool], *columns: Any) -> None:
    Index(name, *columns, sqlite_where=where, postgresql_where=where)


Index("ix_images_digest", Image.project_id, Image.digest, unique=True)
Index("ix_images_saved", Image.project_id, Image.latest_revision_id)
Index("ix_images_folder", Image.project_id, Image.folder, Image.deleted_at, Image.sort_key, Image.id)
Index(
    "ix_images_state",
    Image.project_id,
    Image.state,
    Image.split,
    Image.labelled,
    Image.awaiting_done,
    Image.deleted_at,
)

_SCORES = (Image.usefulness, Image.doubt, Image.easiness)
Index("ix_images_name", Image.project_id, Image.sort_key, Image.id, *_SCORES, *_FILTERED_BY)
for _score, _best_first in zip(
    _SCORES, (Image.usefulness.desc(), Image.doubt.desc(), Image.easiness), strict=True
):
    _order = (Image.project_id, _best_first, Image.sort_key, Image.id)
    _others = (other for other in _SCORES if other is not _score)
    _partial(f"ix_images_{_score.key}", _score.is_not(None), *_order, *_others, *_FILTERED_BY)

_partial("ix_images_queue", QUEUED, Image.project_id, Image.sort_key, Image.id, Image.assignee_id)
_partial(
    "ix_images_useful_queue",
    QUEUED & Image.usefulness.is_not(None),
    *(Image.project_id, Image.usefulness.desc(), Image.sort_key, Image.id, Image.assignee_id),
)
_partial("ix_images_leased", QUEUED & Image.leased_by_id.is_not(None), Image.leased_by_id, Image.project_id)
