"""The database. Its tables are defined in tables.py."""
