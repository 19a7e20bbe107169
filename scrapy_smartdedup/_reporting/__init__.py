"""The decision log, and what is drawn from it."""
