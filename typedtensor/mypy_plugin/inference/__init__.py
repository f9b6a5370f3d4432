"""What is known at one place: the values of expressions, and what a call binds."""
