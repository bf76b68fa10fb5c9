"""Alembic's entry point. `Database.migrate` hands it a connection that is already in a transaction."""

from alembic import context

from twoclicks_core.tables import Base

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=Base.metadata,
    render_as_batch=True,
    transactional_ddl=True,
)
context.run_migrations()
