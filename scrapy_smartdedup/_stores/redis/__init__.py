"""A job in Redis, for any number of workers."""
