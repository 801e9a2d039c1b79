"""Ways in and out: the command, the service and the cluster adapters."""
