"""Findings about code that runs, and yet is most likely not what its author meant."""
