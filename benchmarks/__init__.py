"""Measures millrace beside its peers. Start it with benchmarks/run."""
