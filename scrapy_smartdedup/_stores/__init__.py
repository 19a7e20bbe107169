"""Keep state in memory, in SQLite or in Redis."""
