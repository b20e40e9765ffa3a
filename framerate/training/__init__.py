"""Training data, losses and the loop. Conversions never import this."""
