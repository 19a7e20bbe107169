"""Rules that know a trap by its spelling, or by a chain of empty pages."""
