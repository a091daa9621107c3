"""One run from files to read-back, and what it stores."""
