"""The ops of `typedtensor.linalg`."""
