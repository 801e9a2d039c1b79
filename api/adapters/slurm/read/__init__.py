"""Slurm's commands and saved files, as records."""
