"""Reads a site's files, those of every kind of object too, and describes them for editors."""
