"""Accounts that a `for_each` entry makes from groups, from a group's members, or from the rows of an export."""
