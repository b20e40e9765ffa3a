"""The network of the CURE authors, run from their checkpoint: plain functions of its tensors."""
