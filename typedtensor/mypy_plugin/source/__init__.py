"""What a program's text says, apart from any type."""
