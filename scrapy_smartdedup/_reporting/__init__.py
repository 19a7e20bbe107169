"""Log the decisions, and report on them."""
