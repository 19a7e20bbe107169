"""Define what a rule is, and what it is asked."""
