"""The cluster as a run goes on: who holds what, and what fails."""
