"""Solvers. Each knows only linear rows, and has `solve(programme, hint, limits) -> Answer`."""
