"""Tells Prometheus and a chat channel how runs go."""
