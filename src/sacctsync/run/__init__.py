"""One run, from the files to the reading back."""
