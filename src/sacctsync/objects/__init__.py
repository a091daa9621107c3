"""The kinds of object that Slurm keeps beside associations. Each is a folder here, and a row in table.py."""
