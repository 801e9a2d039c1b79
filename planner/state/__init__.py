"""The one thing that changes while a plan is made: where every job lies."""
