"""A made-up cluster, for looking around."""
