"""Pure: how Slurm's releases differ, and what else Slurm touches when it is asked for one thing."""
