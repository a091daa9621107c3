"""Parsers of what scontrol prints. An unknown field is skipped; an unreadable one is noted."""
