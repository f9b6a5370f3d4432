"""From mypy's types to the terms of `_rules`, and back."""
