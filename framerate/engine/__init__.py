"""Running a model over frames: devices, caches, threads and tiles."""
