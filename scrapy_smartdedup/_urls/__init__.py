"""Read a URL, however it is spelled."""
