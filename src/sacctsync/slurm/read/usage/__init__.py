"""Reads what jobs have used from slurmdbd's job records."""
