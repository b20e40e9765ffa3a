"""Reading and writing media files: the only place that uses PyAV or ffmpeg."""
