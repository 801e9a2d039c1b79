"""Everything that changes a pod or a workload."""
