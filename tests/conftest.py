import os

# For test_clients.py. SciPy reads this once, when any test module first imports it.
os.environ["SCIPY_ARRAY_API"] = "1"
