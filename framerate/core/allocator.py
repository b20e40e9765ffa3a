"""Tuning of the C allocator, for programs that own their process."""

import ctypes
import platform

from framerate.core.cores import MOST_WORKERS, cores

TRIM_THRESHOLD, MMAP_THRESHOLD, ARENA_MAX = -1, -3, -8


def keep_freed_memory() -> None:
    """Stop glibc from returning each freed frame to the kernel: faulting it back in halves the speed."""
    if platform.libc_ver()[0] == "glibc":
        library = ctypes.CDLL(None)
        library.mallopt(TRIM_THRESHOLD, 2**28)
        library.mallopt(MMAP_THRESHOLD, 2**25)
        # One for each of the model's workers: with fewer they queue for it, and with more every thread hoards.
        library.mallopt(ARENA_MAX, min(cores(), MOST_WORKERS))
