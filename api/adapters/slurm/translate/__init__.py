"""From a reading of Slurm to the planner's nodes, jobs and limits."""
