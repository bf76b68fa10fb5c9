"""Keys and indexes that keep a large project quick."""

import sqlalchemy as sa
from alembic import op

from twoclicks_core.image_keys import folder_of, search_key, sort_key

revision = "0008"
down_revision = "0007"

_QUEUED = "state IN ('unlabelled', 'started') AND deleted_at IS NULL"
_FILTERED_BY = "deleted_at, state, class_bits, labelled_by_id, assignee_id, split, search_key"
_INDEXES = {
    "saved": "(project_id, latest_revision_id)",
    "folder": "(project_id, folder, deleted_at, sort_key, id)",
    "state": "(project_id, state, split, labelled, awaiting_done, deleted_at)",
    "name": f"(project_id, sort_key, id, usefulness, doubt, easiness, {_FILTERED_BY})",
    "usefulness": f"(project_id, usefulness DESC, sort_key, id, doubt, easiness, {_FILTERED_BY}) "
    "WHERE usefulness IS NOT NULL",
    "doubt": f"(project_id, doubt DESC, sort_key, id, usefulness, easiness, {_FILTERED_BY}) "
    "WHERE doubt IS NOT NULL",
    "easiness": f"(project_id, easiness, sort_key, id, usefulness, doubt, {_FILTERED_BY}) "
    "WHERE easiness IS NOT NULL",
    "queue": f"(project_id, sort_key, id, assignee_id) WHERE {_QUEUED}",
    "useful_queue": "(project_id, usefulness DESC, sort_key, id, assignee_id) "
    f"WHERE {_QUEUED} AND usefulness IS NOT NULL",
    "leased": f"(leased_by_id, project_id) WHERE {_QUEUED} AND leased_by_id IS NOT NULL",
}


def upgrade() -> None:
    op.drop_index("ix_images_name", "images")
    op.drop_index("ix_images_prepared", "images")
    by_code_point = sa.String().with_variant(sa.String(collation="C"), "postgresql")
    for name in "search_key", "folder":
        op.add_column("images", sa.Column(name, by_code_point, nullable=False, server_default=""))
    op.add_column("images", sa.Column("class_bits", sa.BigInteger(), nullable=False, server_default="0"))
    if op.get_bind().dialect.name == "postgresql":
        op.alter_column("images", "sort_key", type_=by_code_point)
        # An index can stand in for the table only where that was vacuumed since it changed.
        op.execute(
            "ALTER TABLE images SET (autovacuum_vacuum_scale_factor = 0.002, "
            "autovacuum_vacuum_insert_scale_factor = 0.01, autovacuum_analyze_scale_factor = 0.02)"
        )
    _fill_keys(op.get_bind())
    for name, definition in _INDEXES.items():
        op.execute(f"CREATE INDEX ix_images_{name} ON images {definition}")


def _fill_keys(connection: sa.Connection) -> None:
    read = sa.text("SELECT id, name FROM images WHERE id > :last ORDER BY id LIMIT 5000")
    write = sa.text(
        "UPDATE images SET sort_key = :sort, search_key = :search, folder = :folder, class_bits = ("
        "SELECT coalesce(sum(DISTINCT CAST(1 AS BIGINT) << (class_id % 63)), 0) "
        "FROM image_classes WHERE image_id = images.id) WHERE id = :id"
    )
    last = 0
    while rows := connection.execute(read, {"last": last}).all():
        keys = [
            {"id": key, "sort": sort_key(name), "search": search_key(name), "folder": folder_of(name)}
            for key, name in rows
        ]
        connection.execute(write, keys)
        last = rows[-1].id
