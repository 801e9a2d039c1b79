"""Weeks of a cluster, replayed through the planner or a baseline. Times here are seconds since the run began."""
