"""Read the `SMART_DEDUP_*` settings once, and check them."""
