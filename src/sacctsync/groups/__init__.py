"""Finds out who is in a group."""
