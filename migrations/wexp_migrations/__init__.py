"""The Alembic history of the database, shipped with the package."""
