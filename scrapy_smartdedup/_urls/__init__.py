"""What a URL is, however it is spelled."""
