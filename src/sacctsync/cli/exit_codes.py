"""The exit codes. A command returns one, or None for DONE."""

DONE = 0
ERROR = 1
PENDING = 2
HELD = 3
USAGE = 64
