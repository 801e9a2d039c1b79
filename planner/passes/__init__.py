"""Greedy's passes, and the repair that finishes any engine's placement.

`rights` and `priority` start whoever may displace others, `admit` starts what raises the worth, and `restore` gives
victims their room back. `repair` repeats them, but for `admit`, until nothing more fits and nobody is stopped in vain.
"""
