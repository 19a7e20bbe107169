"""A job in a folder, in SQLite."""
