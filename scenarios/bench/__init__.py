"""The benchmark: generated snapshots, a baseline model, and the measurements."""
