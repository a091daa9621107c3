"""A status in each of its formats."""
