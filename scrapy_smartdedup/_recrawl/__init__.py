"""Recrawls: each run of a finished job is a round, which fetches only what may have changed."""
