"""The Slurm adapter: reads Slurm's own output, and starts held jobs on the nodes that a plan names."""
