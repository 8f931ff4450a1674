"""Alembic's entry point. `schema.upgrade` hands it a connection that is in a transaction."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], render_as_batch=True)
context.run_migrations()
