"""Scores, calibrates and releases the built-in models."""
