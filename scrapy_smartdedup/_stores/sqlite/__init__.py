"""Keep a job in a folder, in SQLite."""
