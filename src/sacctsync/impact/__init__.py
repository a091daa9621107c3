"""Pure: what a plan will do to queued jobs, running work and fair shares."""
