"""Rules that know a trap by its spelling, or by a chain of empty pages."""

TRAP_RULES = (
    *("url_length", "depth", "repeated_segments", "repeated_parameters", "nested_url"),
    *("calendar", "growth", "subdomains"),
)
