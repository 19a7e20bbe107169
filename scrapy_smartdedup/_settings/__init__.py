"""The `SMART_DEDUP_*` settings, read once and checked."""
