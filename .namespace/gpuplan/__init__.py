"""A planner for shared GPU clusters."""
