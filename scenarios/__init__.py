"""Offline work: examples, comparisons, benchmarks and simulation."""
