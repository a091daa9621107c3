"""Turns a live site into the files that a person would have written for it."""
