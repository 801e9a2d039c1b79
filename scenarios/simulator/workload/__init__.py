"""What a run is given: its settings, nodes, teams and jobs."""
