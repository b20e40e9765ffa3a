"""The trained weights that ship with framerate."""
