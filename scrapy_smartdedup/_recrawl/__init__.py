"""Make each run of a finished job a round, which fetches only what may have changed."""
