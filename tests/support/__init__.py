"""Real servers and real crawls for the tests."""
