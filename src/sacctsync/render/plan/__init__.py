"""A plan in each of its formats."""
