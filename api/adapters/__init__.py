"""Run a real cluster by the service's plans: one loop, and a package for each cluster manager."""
