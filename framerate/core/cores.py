"""How many threads to keep busy."""

import os

MOST_WORKERS = 6  # of a model; more only wait for the interpreter lock, so further cores go to each one's operators


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
