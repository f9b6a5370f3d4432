"""Pickles of the first release look for these functions here."""

from typedtensor._runtime.cpus import get_num_threads, set_num_threads

__all__ = ["get_num_threads", "set_num_threads"]
