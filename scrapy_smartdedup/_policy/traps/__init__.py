"""Find the traps that show in a URL, a file for each."""
