"""Reads the accounting database and the controllers."""
