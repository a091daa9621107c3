"""Pure functions from the files and the live state to a plan."""
