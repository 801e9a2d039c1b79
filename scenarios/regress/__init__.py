"""Scenarios that carry their right answer: checking them, and pinning the answer."""
