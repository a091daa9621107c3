"""What keeps a change from being made now."""
