"""What the kernels run on: threads, BLAS limits, the buffer pool and the compile cache.

All of it outlives an op, so it must stay sound when Ctrl-C or a fork cuts one short. Python raises
an interrupt only in the main thread: on entering a function, after a call, or as a loop repeats.
"""
