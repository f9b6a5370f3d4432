"""The ops behind `nn.functional`, one file per family."""
