"""What the collection of unused files goes by."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.create_table(
        "pairing",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("since", sa.DateTime(), nullable=False),
        sa.Column("checks", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_pairing"),
    )
    op.create_table(
        "chores",
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("started_at", sa.DateTime(), nullable=False),
        sa.Column("due_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_chores"),
    )
    op.create_index("ix_images_file", "images", ["digest"])
    is_page = sa.text("original_digest IS NOT NULL")
    op.create_index(
        "ix_images_original_file",
        "images",
        ["original_digest"],
        sqlite_where=is_page,
        postgresql_where=is_page,
    )
    op.create_index("ix_uploaded_files_image_id", "uploaded_files", ["image_id"])
    op.create_index("ix_pseudo_labels_image_id", "pseudo_labels", ["image_id"])
