"""Greedy COMPASS-ABS: a complete planner that needs no solver."""
