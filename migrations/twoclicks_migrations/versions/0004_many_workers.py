"""What several background workers need to share out their work."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("images", sa.Column("preparing_until", sa.DateTime(), nullable=True))
    op.add_column("projects", sa.Column("live_worker", sa.String(), nullable=True))
    op.add_column("workers", sa.Column("processor", sa.String(), nullable=False, server_default=""))
    op.add_column("workers", sa.Column("folder", sa.String(), nullable=False, server_default=""))
    wanted = sa.column("wanted_at").is_not(None)
    op.create_index("ix_images_wanted", "images", ["wanted_at"], sqlite_where=wanted, postgresql_where=wanted)
    unprepared = ~sa.column("prepared", sa.Boolean) & sa.column("deleted_at").is_(None)
    op.create_index(
        "ix_images_unprepared",
        "images",
        ["project_id", "labelled", "sort_key"],
        sqlite_where=unprepared,
        postgresql_where=unprepared,
    )
