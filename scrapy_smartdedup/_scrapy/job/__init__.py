"""Open a job, keep its queue, save it and close it."""
