"""Which source moments make each output frame. Exact fractions and numpy; no files, no torch."""
