"""The controller's side of things, worked out from what was read. Nothing here asks Slurm."""
