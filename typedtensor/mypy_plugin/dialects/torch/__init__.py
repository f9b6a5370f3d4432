"""What PyTorch needs beyond its tables: layers, users' modules and what those hold."""
