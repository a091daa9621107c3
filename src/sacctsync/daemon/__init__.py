"""Reconciles unattended: on a schedule, under systemd, from a repository."""
