"""Keep a job in Redis, for any number of workers."""
