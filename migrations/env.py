"""Alembic's entry point. partialab passes in a connection whose transaction it owns."""

from alembic import context

from partialab.store import tables

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=tables.metadata,
    render_as_batch=True,
    transactional_ddl=True,
)
with context.begin_transaction():
    context.run_migrations()
