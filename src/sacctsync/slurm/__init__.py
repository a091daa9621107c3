"""Reads from Slurm and writes to it."""
