"""A conversion from start to finish: names, the pipeline, chunks and resuming."""
