"""Readers of what scontrol and squeue print. An unknown field is skipped; an unreadable one is noted."""
