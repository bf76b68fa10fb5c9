"""Single sign-on, shutting people out, and a count of wrong passwords that all servers share."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("users", sa.Column("sso_subject", sa.String(), nullable=True))
    op.add_column("users", sa.Column("shut_out_at", sa.DateTime(), nullable=True))
    op.create_index("ix_users_sso_subject", "users", ["sso_subject"], unique=True)
    op.create_table(
        "sign_in_tries",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("address", sa.String(), nullable=False),
        sa.Column("target", sa.String(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_sign_in_tries"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_sign_in_tries_address", "sign_in_tries", ["address"])
