"""Where state lives: in memory, in SQLite or in Redis."""
