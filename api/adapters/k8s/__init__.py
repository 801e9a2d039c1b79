"""The Kubernetes adapter. It reads the cluster, and carries plans out by lifting gates, suspending and evicting."""
