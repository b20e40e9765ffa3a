"""Scoring and timing. Conversions never import this."""
