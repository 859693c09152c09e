"""The database. docs/architecture.md describes its tables."""
