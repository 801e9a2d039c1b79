"""From objects to the planner's nodes and jobs."""
