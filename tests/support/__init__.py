"""Real servers and commands for tests."""
