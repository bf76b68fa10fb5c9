"""What several background workers need to share out their work."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("images", sa.Column("preparing_until", sa.DateTime(), nullable=True))
    op.add_column("projects", sa.Column("live_worker", sa.String(), nullable=True))
