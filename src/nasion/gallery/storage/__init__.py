"""The gallery's tables, in SQLite or PostgreSQL."""
