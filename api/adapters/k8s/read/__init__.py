"""What the adapter reads from a live cluster: its objects, and the adapter's own records."""
