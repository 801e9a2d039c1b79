"""The engines: greedy, and the loop that hands greedy's plan to a solver and finishes its answers."""
