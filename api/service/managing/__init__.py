"""Changing a cluster's settings: the edits, who may make them, what they would do, and taking them back."""
