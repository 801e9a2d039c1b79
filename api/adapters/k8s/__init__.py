"""The Kubernetes adapter. It reads the cluster, and carries plans out by lifting gates or binding, and by evicting.

A reading goes: `live` or `saved` -> `objects` -> `devices` -> `workloads` -> `gangs` -> `roles` -> `snapshot`.
Writes go through `scheduler` to `starting`, `stopping` and `upkeep`.
"""
