"""What accounts have used, as text, CSV, JSON and an HTML page."""
