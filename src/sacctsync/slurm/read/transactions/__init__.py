"""slurmdbd's transaction log, in our names and fields."""
