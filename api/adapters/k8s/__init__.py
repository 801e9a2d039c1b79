"""A Kubernetes scheduler for the pods that name it. It reads the cluster, asks the service, and binds and evicts."""
