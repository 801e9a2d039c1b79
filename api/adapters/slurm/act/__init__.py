"""Everything that changes a job in Slurm."""
