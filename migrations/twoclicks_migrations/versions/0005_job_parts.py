"""Parts of jobs, for any worker to take."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "job_parts",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("job_id", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name="fk_job_parts_job_id"),
        sa.PrimaryKeyConstraint("id", name="pk_job_parts"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_job_parts_job_id", "job_parts", ["job_id"])
