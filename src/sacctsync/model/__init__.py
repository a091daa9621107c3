"""Immutable types that every other layer shares, and the table of Slurm's fields."""
