"""Prints the seconds that numpy.memmap takes for each request, with the file dropped from the page cache first."""

import os
import sys
import time

import numpy as np

path = sys.argv[1]
for request in sys.argv[2:]:
    ids = np.sort(np.load(request))
    descriptor = os.open(path, os.O_RDONLY)
    os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
    os.close(descriptor)
    table = np.load(path, mmap_mode="r")
    start = time.perf_counter()
    rows = table[ids]
    print(time.perf_counter() - start)
    del rows, table
