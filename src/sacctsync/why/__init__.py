"""Pure: why a job waits, and what binds a user."""
