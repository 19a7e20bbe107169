"""Learn from pages which links are worth following."""
