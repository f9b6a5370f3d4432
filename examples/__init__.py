"""Programs that use typedtensor. Run one from the repository root: `python -m examples.digits`."""
