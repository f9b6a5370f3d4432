"""The calls of other libraries, read by the same rules."""
