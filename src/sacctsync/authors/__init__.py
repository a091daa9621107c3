"""Who changed it: tells our runs from hand edits in slurmdbd's log, and finds those that a plan undoes."""
