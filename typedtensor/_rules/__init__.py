"""Shape and dtype rules: pure Python, shared by the runtime and the mypy plugin."""
