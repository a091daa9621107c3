"""Turns changes into sacctmgr commands, and sends them."""
