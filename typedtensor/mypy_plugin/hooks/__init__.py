"""What answers mypy's hooks, by subject."""
