"""A module per library. Its `WORKLOADS` has a function for each kind of work that it can do."""
