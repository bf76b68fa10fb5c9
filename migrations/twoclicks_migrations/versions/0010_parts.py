"""A class can be a part of another."""

from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    # SQLite takes a new foreign key only as a part of its column.
    op.execute(
        "ALTER TABLE classes ADD COLUMN part_of_id INTEGER "
        "CONSTRAINT fk_classes_part_of_id REFERENCES classes (id)"
    )
