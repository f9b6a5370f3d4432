"""What PyTorch needs beyond its tables: layers, users' modules and the attributes that they hold."""
