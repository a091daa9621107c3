"""Groups from the system's name service."""
