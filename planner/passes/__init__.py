"""The passes that make a plan. Greedy is these alone, and a solver's answer goes through them too.

Rights are served first, in order: `due`, `booked`, `turns`, `debug`, `shares`. Then `admit` starts what the objective
and the priorities ask for, and `finish` repeats what it must until nothing more fits and nobody is stopped in vain.
"""
