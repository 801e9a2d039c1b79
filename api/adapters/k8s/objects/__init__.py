"""Kubernetes' objects, cut down to what scheduling needs."""
