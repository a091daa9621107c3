"""Network traffic by account, from job profiles."""
