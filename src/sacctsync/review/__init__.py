"""Saved plans, and the check that a run does only what was reviewed."""
