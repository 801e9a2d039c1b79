"""Putting the adapter into a cluster and taking it out: manifests, the webhook that sets gates, and lifting them."""
