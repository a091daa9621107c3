"""The resolved files, for sacctsync show."""
